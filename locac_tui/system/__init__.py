"""Internal. locac's dealings with the machine that several layers share."""

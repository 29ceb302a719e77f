"""The async session repository. All SQL is here."""

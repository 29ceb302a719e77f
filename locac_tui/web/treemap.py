"""Coverage as a map, on which each file's area is its number of lines."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from locac_tui.core.coverage import FileCoverage

WIDTH = 1000.0
HEIGHT = 440.0
_HEADING = 22.0  # the room for a folder's name
_OPENED = 110.0  # a folder shows what it holds if it is this wide and two thirds as high
_ROOM_FOR_A_TILE = 1_000.0  # on average; the smallest files of a crowded folder share one
_DEPTH = 4


class Area(NamedTuple):
    """A file or a folder."""

    name: str
    path: str
    files: Sequence[FileCoverage]
    is_folder: bool

    @property
    def lines(self) -> int:
        return sum(file.lines for file in self.files)

    @property
    def read(self) -> int:
        return sum(file.read for file in self.files)

    @property
    def by_hand(self) -> int:
        return sum(file.lines for file in self.files if file.by_hand == "reviewed")


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Tile(NamedTuple):
    area: Area
    box: Box
    is_open: bool  # the tiles after it lie inside it


def areas_in(folder: str, files: Sequence[FileCoverage]) -> list[Area]:
    """What the folder holds, largest first. `folder` is "" or ends in a slash."""
    groups = defaultdict[str, list[FileCoverage]](list)
    for file in files:
        if file.path.startswith(folder):
            name, slash, _ = file.path[len(folder) :].partition("/")
            groups[name + slash].append(file)
    areas = (Area(name, folder + name, group, name.endswith("/")) for name, group in groups.items())
    return sorted(areas, key=lambda area: (-area.lines, area.name))


def tiles_of(folder: str, areas: Sequence[Area], box: Box | None = None, depth: int = 1) -> Iterator[Tile]:
    areas = [area for area in areas if area.lines]
    box = box or Box(0, 0, WIDTH, HEIGHT)
    most = int(box.width * box.height / _ROOM_FOR_A_TILE)
    if rest := areas[most:]:
        files = [file for area in rest for file in area.files]
        areas = [*areas[:most], Area(f"{len(rest):,} more", folder, files, True)]
    boxes = _squarified([area.lines for area in areas], box)
    for area, (x, y, width, height) in zip(areas, boxes, strict=True):
        has_room = depth < _DEPTH and width > _OPENED and height > _OPENED * 2 / 3
        is_open = area.is_folder and area.path != folder and has_room
        yield Tile(area, Box(x, y, width, height), is_open)
        if is_open:
            inner = Box(x + 4, y + _HEADING, width - 8, height - _HEADING - 4)
            yield from tiles_of(area.path, areas_in(area.path, area.files), inner, depth + 1)


def _squarified(sizes: Sequence[int], box: Box) -> Iterator[Box]:
    """Fill the box in strips along its shorter side. A strip takes tiles while that makes them squarer."""
    x, y, width, height = box
    scale = width * height / (sum(sizes) or 1)
    left = [size * scale for size in sizes]
    while left:
        side = min(width, height)
        count = 1
        while count < len(left) and _worst_ratio(left[: count + 1], side) <= _worst_ratio(left[:count], side):
            count += 1
        strip = left[:count]
        left = left[count:]
        thickness = sum(strip) / side
        along = 0.0
        for area in strip:
            length = area / thickness
            yield (
                Box(x, y + along, thickness, length)
                if width >= height
                else Box(x + along, y, length, thickness)
            )
            along += length
        if width >= height:
            x = x + thickness
            width = width - thickness
        else:
            y = y + thickness
            height = height - thickness


def _worst_ratio(strip: Sequence[float], side: float) -> float:
    square = (sum(strip) / side) ** 2
    return max(max(strip) / square, square / min(strip))

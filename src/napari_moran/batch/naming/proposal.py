"""Proposing what files are from their folders and names. In doubt, nothing is proposed."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from napari_moran.backend.groups.control import names_a_control
from napari_moran.batch.naming.sample import (
    REPLICATE_WORDS,
    Sample,
    folders_of,
    stem_of,
    words_of,
)

_FIELD_WORDS = "cell|field|fov|image|img|pos|position|roi|series|xy|tile|stack|slice|section|neuron"
_COUNTED = re.compile(rf"{'|'.join(REPLICATE_WORDS)}|{_FIELD_WORDS}", re.IGNORECASE)
_REPLICATE = re.compile(rf"({'|'.join(REPLICATE_WORDS)}|m|cs)[-_ ]?#?\d+", re.IGNORECASE)
_NUMBERING = re.compile(rf"({_FIELD_WORDS}|[cfps])?[-_ ]?\(?\d+\)?", re.IGNORECASE)
_CHANNEL = re.compile(
    r"pre|post|dapi|hoechst|[em]?[gycrb]fp|mcherry|tdtomato|halo|snap|fitc|tritc|cy[2357]|red|green"
    r"|blue|(af|alexa|atto)?(405|488|532|546|555|561|568|594|633|640|647)(nm)?|ch(annel)?\d+"
    r"|w\d[a-z]\w*",
    re.IGNORECASE,
)
_MOST_CHANNELS = 8


@dataclass
class _Name:
    """The parts of a path that are not explained yet."""

    folders: list[str]
    words: list[str]

    def take(self, place: tuple[str, int]) -> str:
        return str(getattr(self, place[0]).pop(place[1]))

    def split(self, place: tuple[str, int]) -> tuple[str, tuple[str, ...]] | None:
        """Return the part at a place, and all the others."""
        if not -len(parts := getattr(self, place[0])) <= place[1] < len(parts):
            return None
        rest = _Name([*self.folders], [*self.words])
        return rest.take(place), (*rest.folders, "/", *rest.words)


def propose(files: Sequence[str]) -> tuple[dict[str, Sample], str]:
    """Return what each file seems to be, and what a replicate is called."""
    names = [_Name([*folders_of(file)], _joined(words_of(stem_of(file)))) for file in files]
    channels = _take_channels(names)
    subfolders = ["/".join(name.folders) for name in names]
    replicates = _take_replicates(names)
    groups = ["/".join(name.folders) for name in names]
    if len(set(groups)) < 2:
        named, numbers = _groups_in_words(names, channels)
        if named:
            groups, replicates = named, replicates or numbers
        else:  # day1/ and day7/ are then the conditions
            groups, replicates = subfolders, replicates if groups == subfolders else []
    replicates = replicates or [""] * len(files)
    word = _REPLICATE.fullmatch(replicates[0])
    unit = word[1].lower() if word and len(word[1]) > 2 and word[1].lower() != "exp" else ""
    samples = dict(zip(files, map(Sample, groups, replicates, channels), strict=True))
    return samples, "" if unit == "rep" else unit


def _joined(words: list[str]) -> list[str]:
    """Make one word of "mouse" and "3"."""
    joined: list[str] = []
    for word in words:
        if joined and word.isdecimal() and _COUNTED.fullmatch(joined[-1]):
            joined[-1] += word
        else:
            joined.append(word)
    return joined


def _take_channels(names: list[_Name]) -> list[str]:
    """Find the part in which the files of one field differ."""
    for place in (("words", -1), ("words", 0), ("words", -2), ("folders", -1), ("folders", 0)):
        parts = [name.split(place) for name in names]
        fields: dict[tuple[str, ...], set[str]] = {}
        for word, rest in filter(None, parts):
            fields.setdefault(rest, set()).add(word)
        sets = {rest: words for rest, words in fields.items() if len(words) > 1}
        if 2 * sum(map(len, sets.values())) > len(names) and _are_channels(sets, place):
            known = set().union(*sets.values())
            return [
                name.take(place) if part and part[0] in known else ""
                for name, part in zip(names, parts, strict=True)
            ]
    return [""] * len(names)


def _are_channels(sets: dict[tuple[str, ...], set[str]], place: tuple[str, int]) -> bool:
    words = set().union(*sets.values())
    if len(words) > _MOST_CHANNELS or any(map(names_a_control, words)):
        return False
    if place == ("words", 0) and all(re.fullmatch(r"C\d", word) for word in words):
        return True  # Fiji's Split Channels
    if place != ("words", -1):
        # GFP_01 and GFP-tau_01, or a folder GFP, are as likely conditions as channels.
        return all(map(_CHANNEL.fullmatch, words))
    if any(word.isdecimal() for word in words):
        return all(map(_CHANNEL.fullmatch, words))
    if any(map(_CHANNEL.fullmatch, words)):
        return True
    # Any stain's name, if it follows the field's number and the condition is said elsewhere.
    numbered = all(_NUMBERING.fullmatch(rest[-1]) for rest in sets)
    counting = len({word.rstrip("0123456789") for word in words}) == 1
    return numbered and not counting and any(names_a_control(" ".join(rest)) for rest in sets)


def _take_replicates(names: list[_Name]) -> list[str]:
    """Find a folder or word such as mouse3, which every file must have."""
    places = []
    for name in names:
        found = [
            (kind, at)
            for kind in ("folders", "words")
            for at, part in enumerate(getattr(name, kind))
            if _REPLICATE.fullmatch(part)
        ]
        if not found:
            return []
        places.append(found)
    # Of mouse1/slide2, the slide only says where the field was.
    return [
        [name.take(place) for place in reversed(found)][-1]
        for name, found in zip(names, places, strict=True)
    ]


def _groups_in_words(names: list[_Name], channels: list[str]) -> tuple[list[str], list[str]]:
    """Return what is left of each name without its numbering, and any replicates' numbers."""
    rests = [_unnumbered(name.words) for name in names]
    numbers = [next((word for word in words if word.isdecimal()), "") for words in rests]
    counted = {int(number or 0) for number in numbers}
    dated = all(len(number) in (6, 8) for number in numbers)
    if len(counted) > 1 and (dated or counted == set(range(1, len(counted) + 1))):
        rests = [[w for w in words if w != n] for words, n in zip(rests, numbers, strict=True)]
    else:
        numbers = []
    common = set(rests[0]).intersection(*rests)
    groups = ["_".join(word for word in words if word not in common) for words in rests]
    groups = groups if all(groups) else ["_".join(words) for words in rests]
    sizes = Counter(zip(groups, channels, strict=True))
    repeated = sum(size for size in sizes.values() if size > 1)
    plausible = len(set(groups)) > 1 and all(groups) and 4 * repeated >= 3 * len(names)
    return (groups, numbers) if plausible else ([], [])


def _unnumbered(words: list[str]) -> list[str]:
    """Drop words such as cell3, or else the last number, be it a word or the end of one."""
    rest = [word for word in words if word.isdecimal() or not _NUMBERING.fullmatch(word)]
    bare = [at for at, word in enumerate(rest) if word.isdecimal()]
    if bare and (rest == words or words[-1].isdecimal()):
        del rest[bare[-1]]
    elif rest and rest == words:
        rest[-1] = rest[-1].rstrip("0123456789")
    return rest

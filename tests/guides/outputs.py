"""Whether a command printed what a page shows. In what is shown, `…` stands for any text."""

import re


def text_fits(shown: str, printed: str) -> bool:
    """Spaces and line breaks do not count."""
    pattern = ".*".join(re.escape("".join(part.split())) for part in shown.split("…"))
    return re.fullmatch(pattern, "".join(printed.split())) is not None


def json_fits(shown: object, printed: object) -> bool:
    """A page may leave out an object's keys, but not a list's items."""
    match shown, printed:
        case dict(keys), dict(whole):
            return all(key in whole and json_fits(keys[key], whole[key]) for key in keys)
        case list(items), list(whole):
            return len(items) == len(whole) and all(map(json_fits, items, whole))
        case str(text), str(whole):
            return text_fits(text, whole)
        case _:
            return shown == printed

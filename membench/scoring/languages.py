"""Tells which language a history is written in."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

# By ISO 639-1 code. A rarer language is taken for the nearest of these.
LANGUAGES = dict(
    pair.split(":")
    for pair in re.findall(
        r"\S+",
        """
        en:English es:Spanish de:German fr:French pt:Portuguese zh:Chinese ja:Japanese ar:Arabic
        bg:Bulgarian bn:Bengali ca:Catalan cs:Czech da:Danish el:Greek et:Estonian eu:Basque fa:Persian
        fi:Finnish gu:Gujarati he:Hebrew hi:Hindi hr:Croatian hu:Hungarian hy:Armenian id:Indonesian
        it:Italian ka:Georgian km:Khmer kn:Kannada ko:Korean lt:Lithuanian lv:Latvian ml:Malayalam
        mr:Marathi ms:Malay my:Burmese ne:Nepali nl:Dutch no:Norwegian pa:Punjabi pl:Polish ro:Romanian
        ru:Russian sk:Slovak sl:Slovenian sr:Serbian sv:Swedish sw:Swahili ta:Tamil te:Telugu th:Thai
        tl:Tagalog tr:Turkish uk:Ukrainian ur:Urdu vi:Vietnamese am:Amharic
        """,
    )
)
_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 40, 200
_ONLY_ENGLISH = re.compile(r"\b(?:the|and|you|that|with|this|have|what|it|of|my|for|your|are)\b")
_CHARACTERS_PER_ENGLISH_WORD = 80  # Ordinary English has one of those words in about 30.
# In log odds. A few words, or names and codes, suit many languages nearly as well.
_CLEAR_LEAD, _HEAD_START = 12, 6
_COMMON = ("en", "es", "de", "fr", "pt", "zh", "ja")


def language_of(texts: Sequence[str]) -> str | None:
    """Return the code of the language that most of the texts are in. None if they say too little."""
    spread = texts[:: len(texts) // _SAMPLED_TEXTS + 1]
    sample = [text[:_SAMPLED_CHARACTERS] for text in spread]
    whole = "\n".join(sample)
    if not whole.strip():
        return None
    # Loading the detector takes most of a second, which plain English is spared.
    if len(_ONLY_ENGLISH.findall(whole.lower())) * _CHARACTERS_PER_ENGLISH_WORD > len(whole.encode()):
        return "en"
    odds = dict(_detector().rank(whole))
    best = max(odds, key=lambda code: odds[code] + _HEAD_START * (code in _COMMON))
    rival = max(odds[code] for code in _COMMON if code != best) if best == "en" else odds["en"]
    return str(best) if odds[best] - rival >= _CLEAR_LEAD else None


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    detector = LanguageIdentifier.from_model_file(MODEL_FILE)
    detector.set_languages(LANGUAGES)
    return detector

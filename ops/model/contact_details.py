"""Hide the e-mail addresses and phone numbers in free text, such as a title."""

from __future__ import annotations

import re

HIDDEN = "(hidden)"
_ADDRESS = r"(?<![\w.+-])[\w.+-]+@[\w-]+(\.[\w-]+)+"
_PHONE = r"(?<![\w-])(\+?1[-. ])?(\(\d{3}\) ?|\d{3}[-. ])\d{3}[-. ]\d{4}(?!\d)"
_PHONE_IN_ONE_WORD = r"(?<![\w./-])(\+?1)?[2-9]\d\d[2-9]\d{6}(?![\w/-]|\.\w)"  # but not in a file's name or an id
_PHONE_IN_A_SORT_KEY = r"0{9}\d{3}[-.) ]{1,2}0{9}\d{3}[-. ]0{8}\d{4}"  # sort_name pads each number to 12 digits
_CONTACT_DETAIL = re.compile("|".join([_ADDRESS, _PHONE, _PHONE_IN_ONE_WORD, _PHONE_IN_A_SORT_KEY]))


def hide_contact_details(text: str) -> str:
    return _CONTACT_DETAIL.sub(HIDDEN, text)

"""What the words in one row of a label table mean. What could be read two ways is a `ValueError`."""

import re

from ...storage.labels import REGIMES, State
from ...storage.tables import key
from .lexicon import Term, find_term, without_remark

_YES, _NO = ("1", "true", "yes", "y"), ("0", "false", "no", "n")
_STATES = {
    **dict.fromkeys((*_NO, "absent", "none", "attached"), State.ABSENT),
    **dict.fromkeys((*_YES, "present"), State.PRESENT),
    **dict.fromkeys(("2", "uncertain", "unsure", "maybe", "unknown", "?"), State.UNCERTAIN),
    **dict.fromkeys(("3", "notobservable", "unobservable"), State.NOT_OBSERVABLE),
}
_UNASSESSED = ("-1", "unassessed", "unmarked", "notassessed")
_DOUBT = re.compile(r"\?|\b(uncertain|unsure|maybe|possibl[ey]|probabl[ey]|doubtful)\b", re.IGNORECASE)


def row_term(event: str, kind: str, wanted: Term | None) -> Term | None:
    """The row's phenomenon, or None if it is not the wanted one."""
    if event and not find_term(event):
        raise ValueError(
            f"'{event}' is not a phenomenon; correct it, choose rows with --only, "
            "or ignore the column with --columns event="
        )
    term = find_term(event) or find_term(kind) or wanted
    if term is None:
        raise ValueError("it names no phenomenon; say which with --event, as in --event elm")
    return term if wanted is None or wanted.event == term.event else None


def _word(text: str) -> str:
    if re.fullmatch(r"-?\d+(\.\d*)?|\?", text):
        return re.sub(r"\.0*$", "", text)
    return key(without_remark(text))


def row_meaning(term: Term, state_text: str, kind: str, numbered_kinds: bool) -> tuple[State, str] | None:
    """The state and category that a row's words give, or None if it is unassessed."""
    said, word, doubted = _word(state_text), _word(kind), _DOUBT.search(state_text or kind)
    if said in _UNASSESSED or word in _UNASSESSED:
        return None
    named = find_term(state_text, regimes=True)
    if named and named.event == term.event:  # a state column that says "H-mode" or "detached"
        term, said = named, "present"
    if state_text and said not in _STATES:
        raise ValueError(
            f"the state '{state_text}' is not present, absent, uncertain or not observable; "
            "correct it, or ignore the column with --columns state="
        )
    state = _STATES.get(said)
    if word.isdecimal() and (word == "0" or not numbered_kinds) and state is None:
        if word not in ("0", "1") or term.event in REGIMES:
            raise ValueError(
                f"the code {kind} could be a state or a kind; write it in words, or if 0 to 3 mean "
                "absent, present, uncertain and not observable, add --columns state=HEADING"
            )
        state, kind = _STATES[word], ""
    elif word in _STATES and not word.isdecimal():
        state, kind = _STATES[word] if state is None else state, ""
    elif _denies(word, term):
        if state == State.PRESENT:
            raise ValueError(
                f"'{kind}' contradicts the state '{state_text}'; add --columns state= or correct it"
            )
        state = State.ABSENT if state is None else state
    if doubted and state != State.NOT_OBSERVABLE:
        state = State.UNCERTAIN
    state = State.PRESENT if state is None else state
    if term.event not in REGIMES:
        return state, term.category if not kind or find_term(kind) == term else kind
    regime = find_term(kind, regimes=True) or term
    if state == State.PRESENT and not regime.category:
        raise ValueError(f"'{kind}' is not a regime; use {', '.join(REGIMES[term.event])}, L-H or H-L")
    # A plasma is always in some regime, so "absent" without one only says that none was marked.
    return None if state == State.ABSENT and not regime.category else (state, regime.category)


def _denies(word: str, term: Term) -> bool:
    """As "no ELMs" and "ELM-free" do."""
    denied = None if find_term(word) else find_term(re.sub(r"^(non|not|no)|free$", "", word))
    return denied is not None and denied.event == term.event and term.event not in REGIMES


def crowd_flag(text: str) -> bool | None:
    if text and _word(text) not in (*_YES, *_NO):
        raise ValueError(f"iscrowd is '{text}', not true or false")
    return _word(text) in _YES if text else None

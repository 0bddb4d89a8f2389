"""Compares an answer with one that was written down, which may have fewer fields."""


def cut_to(known, answer):
    """The answer without the fields that `known` does not have."""
    if isinstance(known, dict) and isinstance(answer, dict):
        return {name: cut_to(value, answer[name]) for name, value in known.items() if name in answer}
    if isinstance(known, list) and isinstance(answer, list) and len(known) == len(answer):
        return list(map(cut_to, known, answer))
    return answer

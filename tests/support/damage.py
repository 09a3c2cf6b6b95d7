"""What must hold of a rule file, however it was damaged."""

import treerules as tr


def parses_soundly(text):
    """False if it is refused with our own error. One that parses must round-trip and be checked."""
    try:
        model = tr.parse(text)
    except tr.RuleFileError:
        return False
    assert tr.parse(model.to_text()).to_text() == model.to_text()
    assert str(model.check())
    return True

"""The root of Relaine's errors. Each message can be shown to a person as it is."""


class RelaineError(Exception):
    """Something that Relaine expected could go wrong, with what to do about it."""


class SettingsError(RelaineError):
    """A setting, a token or a file stops Relaine from starting."""


class InvalidInput(RelaineError):
    """What a person or an agent sent cannot be used. Nothing was changed."""

"""Models that predict a hypothesis's error. A new kind implements `base.ErrorModel` and joins `registry`."""

"""A corpus DER from many estimates and a few references: the sampling design and the estimator."""

"""The data of a study, read once: its ids, its covariates, its outcomes and its proxies."""

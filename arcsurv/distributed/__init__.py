"""Designs that stay on Dask's workers. Dask is imported only once its data has been given."""

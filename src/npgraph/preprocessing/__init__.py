"""From a `Dataset` to scores: depths, ranks, covariates, and the scaling and filtering of rows."""

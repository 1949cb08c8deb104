"""Forest density estimation (Liu, Xu, Gu, Gupta, Lafferty and Wasserman 2011).

p(x) = ∏_edges c_jk(x_j, x_k) · ∏_k p(x_k), where c_jk is a pair's density over its marginals'.
It runs on normal scores, which leave mutual information unchanged and are robust to outliers.
"""

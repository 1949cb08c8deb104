"""From a table to a selected graph."""

from functools import partial

import npgraph as ng
from benchmarks import inputs, peers
from benchmarks.harness import Benchmark, Contender


def build_skewed_input(graph, n, d):
    return lambda: inputs.skew_values(inputs.draw_huge_model(n, d, graph)[0])


def build_benchmark(feature, label, make, method, select, criterion, timeout=900):
    contender = Contender("npgraph", partial(ng.estimate, method=method, select=select))
    name = "mb" if method == "auto" else getattr(method, "name", method)
    peer = partial(peers.select_huge_graph, method=name, criterion=criterion)
    return Benchmark(
        feature, label, make, contender, Contender(f"pyhuge ({criterion})", peer, timeout=timeout)
    )


MEDIUM = "random, 200 × 500", build_skewed_input("random", 200, 500)
SMALL_TABLE = "hub, 100 × 20", build_skewed_input("hub", 100, 20)
STOCKS = "stocks, 1257 × 452", inputs.load_stock_returns

BENCHMARKS = [
    *(
        build_benchmark("default", *table, "auto", "fdr", "ric")
        for table in (SMALL_TABLE, MEDIUM, STOCKS)
    ),
    build_benchmark(
        "default",
        "riboflavin, 71 × 4088",
        partial(inputs.load_table, "riboflavin"),
        "auto",
        "fdr",
        "ric",
    ),
    build_benchmark("mb, stars", *MEDIUM, "mb", "stars", "stars"),
    build_benchmark("glasso, stars", *MEDIUM, "glasso", "stars", "stars"),
    Benchmark(
        "mb, stars, 200 subsamples",
        *MEDIUM,
        Contender("npgraph", partial(ng.estimate, select=ng.StARS(subsamples=200))),
    ),
    build_benchmark("mb, stars", *SMALL_TABLE, "mb", "stars", "stars"),
    build_benchmark("glasso, stars", *SMALL_TABLE, "glasso", "stars", "stars"),
    *(build_benchmark("mb, ric", *table, "mb", "ric", "ric") for table in (SMALL_TABLE, MEDIUM)),
    *(
        build_benchmark("glasso, ebic", *table, "glasso", "ebic", "ebic")
        for table in (SMALL_TABLE, MEDIUM, STOCKS)
    ),
]

# The defaults refit each graph and search between penalties. These do only what pyhuge does.
FIXED = ng.Grid(adapt=False)
for name, select in [("stars", ng.StARS(grid=FIXED)), ("ebic", ng.EBIC(refit=False, grid=FIXED))]:
    BENCHMARKS.append(
        build_benchmark(
            f"glasso, {name} on a fixed grid", *SMALL_TABLE, ng.Glasso(True), select, name
        )
    )


def fit_graphical_lasso_cv(values):
    from sklearn.covariance import GraphicalLassoCV

    return GraphicalLassoCV(n_jobs=peers.CORES).fit(ng.NormalScores().fit_transform(values))


for table in (SMALL_TABLE, ("random, 200 × 100", build_skewed_input("random", 200, 100))):
    contender = Contender("npgraph", partial(ng.estimate, method="glasso", select="cv"))
    BENCHMARKS.append(
        Benchmark(
            "glasso, cv", *table, contender, Contender("GraphicalLassoCV", fit_graphical_lasso_cv)
        )
    )

BENCHMARKS.append(
    Benchmark(
        'hidden="auto"',
        "five factors, 1000 × 100",
        lambda: inputs.draw_under_conditions(["five factors"], 1000, 100, "random", 0)[0],
        Contender("npgraph", partial(ng.estimate, hidden="auto")),
        Contender("GGLasso", peers.fit_latent_glasso),
    )
)

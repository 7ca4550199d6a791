"""The solver's tuned numbers. They decide its speed, and never its answer.

Each was chosen on the shapes of `benchmarks/shapes.py`. tests/solver/test_routes.py checks that
every route is still taken.
"""

# Blocks of lambdas (path.py)
FIRST_BLOCK = 24  # lambdas; the size then adapts, between a third and three times this
USUAL_STEPS = 5.5  # a lambda; blocks grow while they take fewer steps, and shrink otherwise
OVERRUN = 1.25  # a block this much too long is not cut, since its remainder would cost more
STAGE = 0.7  # the ratio of one stage's lambda to the last, on the way to a distant lambda
STAGE_TOL = 1e-4  # the stages are only warm starts
WORTH_THREADS = 2e6  # numbers in the design; below, waking BLAS's threads costs more than it saves

# Working sets (screening.py)
ROOM = 100  # how many columns may be expected to enter during one block,
ROOM_PER_ACTIVE = 0.6  # or so many for each active one, if that is more,
ROOM_PER_ROW = 0.15  # but at most so many for each row beyond the active columns
ADMM_ROOM = 2  # times as many under other penalties, where each block inverts a matrix
LIKELY, POSSIBLE = 0.02, 0.9  # the caution of the two forecasts of entry; 1 is the strong rule
NEARLY = 0.96  # of its threshold: such a column is treated as if it had entered
MARGIN = 2  # possible columns that are taken in, for each likely one
DENSE_COPY, DENSE_FILL = 2**20, 0.05  # a sparse working set this small and this full is made dense
ALWAYS_DENSE = 2**17  # and so is one this small, however empty
MOST_COPIED = 0.75  # of the columns; beyond, all are worked on where they lie

# The descent (descent.py, steps/)
MOST_STEPS = 1000  # for a block, before it is reported as not converged
MEMORY = 4  # steps that Anderson's extrapolation remembers
KNOT_SPACING = 5  # lambdas between those that take a block's first step
SLOW = 0.6  # a step that leaves this share of the violations calls for a new Hessian
STALLED = 0.95  # and two that leave this share, for one in double precision
OLDEST_HESSIAN = 12  # steps
OLDEST_DIAGONAL = 12  # steps, on a sparse design; a new one costs Anderson its memory
MOST_GENERATIONS = 12  # of those diagonals, before conjugate gradients take over
ENOUGH = 0.02  # a step with a Hessian stops at this share of the violation
ENOUGH_BY_PRODUCTS = 0.2  # and one whose every iteration reads the design, at this
MOST_SWEEPS = 200  # for a step with a Hessian
MANY_SWEEPS = 20  # after so many, the columns that have become active are eliminated
MOST_SPARSE_SWEEPS = 5  # for a step over a sparse design
LARGEST_HESSIAN = 1200  # columns; beyond, conjugate gradients come first
LARGEST_RIDGE_HESSIAN = 250  # with no support to find, they do well sooner
ADMM_CHECKS = 5  # iterations from one check of the residual to the next
ADMM_RHO = 0.6  # as a share of the Hessian's typical diagonal

# Single precision (reference.py)
FLOAT32_ROWS = 1000  # over so many rows, the rounding of the predictors averages out

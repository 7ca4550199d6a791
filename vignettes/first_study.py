"""A first study of primary biliary cholangitis: a fit, its summary and a learning curve."""

from arcsurv import ActiveSession, RegCoxModel
from arcsurv.datasets import load_pbc

pbc = load_pbc()
formula = "Surv(time, status) ~ . - bili + log(bili)"

res = RegCoxModel.from_formula(formula, pbc).fit()  # elastic net, lambda by cross-validation
print(res.summary())

# Hide all but 30 outcomes, and let the model choose which to ask for, 10 at a time.
session = ActiveSession.from_formula(formula, pbc, initial=30, batch_size=10, test_size=0.3)
session.run(12)
print(session.summary())
session.plot().figure.savefig("learning_curve.png", dpi=120)
print("The learning curve is in learning_curve.png.")

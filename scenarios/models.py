"""The models that `--model` knows by name, and the check that a model suits a task."""

import pkgutil
from collections.abc import Callable
from typing import Any

from poolstream.agents import InputError
from poolstream.agents.rules.models.parts import estimator_type
from poolstream.scenarios.schema import Task
from poolstream.scenarios.values import suggestion


def logistic() -> Any:
    """`LogisticRegression` with C = 10."""
    from sklearn.linear_model import LogisticRegression

    renamed = "alpha" in LogisticRegression().get_params()  # From scikit-learn 1.10, alpha = 1 / C.
    return LogisticRegression(alpha=0.1) if renamed else LogisticRegression(C=10)


def _gaussian_process() -> Any:
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel

    from poolstream.agents.rules.models.regressors import GaussianProcess

    kernel = 3 * RBF(6, (1, 1000)) + WhiteKernel(0.3, (0.001, 10))
    return GaussianProcess(kernel)


def _lazy(name: str, **parameters: Any) -> Callable[[], Any]:
    """What makes a model, and imports its class only then."""
    return lambda: pkgutil.resolve_name(name)(**parameters)


MODELS = {
    "blend": _lazy("poolstream.agents.rules.models.blend:KernelBlend"),
    "logistic": logistic,
    "forest": _lazy("sklearn.ensemble:RandomForestClassifier", n_estimators=30),
    "tree": _lazy("sklearn.tree:DecisionTreeClassifier"),
    "knn": _lazy("sklearn.neighbors:KNeighborsClassifier", n_neighbors=3),
    "naive-bayes": _lazy("sklearn.naive_bayes:GaussianNB", var_smoothing=1e-2),
    "svm": _lazy("sklearn.svm:SVC", C=10),
}
REGRESSORS = {
    "blend": _lazy("poolstream.agents.rules.models.blend:KernelBlendRegressor"),
    "linear": _lazy("poolstream.agents.rules.models.regressors:Linear"),
    "gp": _gaussian_process,
    "forest": _lazy("poolstream.agents.rules.models.regressors:Forest", n_estimators=30),
}


def task_of(model: Any) -> Task:
    """The task that a model, or a model's name, is for. Classification if it could be either."""
    if isinstance(model, str):
        is_regressor = model.lower() in REGRESSORS.keys() - MODELS.keys()
    else:
        is_regressor = estimator_type(model) == "regressor"
    return Task.REGRESSION if is_regressor else Task.CLASSIFICATION


def model_for(model: Any, task: Task) -> Any:
    """The model of this name, or the given one. It raises unless the model suits the task."""
    is_regression = task is Task.REGRESSION
    if isinstance(model, str):
        named = REGRESSORS if is_regression else MODELS
        if model.lower() not in named:
            raise InputError(f"unknown model {model!r} for {task}; {suggestion(model, named)}")
        return named[model.lower()]()
    wanted = "regressor" if is_regression else "classifier"
    kind = estimator_type(model)
    if kind != wanted and (kind is not None or is_regression):
        found = f"a {kind}" if kind else "of unknown type"
        raise InputError(
            f"the model {type(model).__name__} is {found}, and {task} needs a scikit-learn"
            f" {wanted}. --task changes the task"
        )
    return model

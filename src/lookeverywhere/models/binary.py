"""What the classifiers of two classes share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from lookeverywhere.arrays import Array, Bools
from lookeverywhere.errors import InputError


class BinaryClassifier(ClassifierMixin):
    """A subclass has `predict_proba`, and its `fit` calls `_fit_classes`."""

    def predict(self, X: ArrayLike) -> Array:
        """Each event's more probable class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _fit_classes(self, labels: Array) -> Bools:
        """Set `classes_`, and say which events are of the second."""
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise InputError(
                "Only binary classification is supported. "
                f"y has {len(self.classes_)} class(es): give it two."
            )
        return labels == self.classes_[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

"""RSS and S2DLDP as scikit-learn's users meet them."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from palmid.subspace.estimators import RSS, S2DLDP

both = pytest.mark.parametrize("estimator", [RSS(15), S2DLDP()], ids=["RSS", "S2DLDP"])


@both
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert {"check_classifiers_train", "check_transformer_general", "check_estimators_pickle"} <= passed


@both
def test_pipelines_searches_and_scorers_take_images_and_text_labels(clusters, estimator):
    images, labels = clusters(6, 3, noise=0.3)
    palms = [f"palm {label}" for label in labels]
    for scoring in ("accuracy", "roc_auc_ovr", "top_k_accuracy"):
        assert cross_val_score(estimator, images, palms, cv=3, scoring=scoring).tolist() == [1, 1, 1]

    pipeline = make_pipeline(StandardScaler(), estimator, KNeighborsClassifier(1))
    shape = f"{pipeline.steps[1][0]}__image_shape"
    search = GridSearchCV(pipeline, {shape: [(12, 10), (10, 12)]}, cv=3, error_score="raise")
    assert search.fit(images.reshape(18, -1), palms).best_score_ == 1


@both
@pytest.mark.parametrize(("shape", "given"), [((9, 9), None), ((12, 10), (12, 10)), ((1, 7), None)])
def test_flattened_images_give_what_images_give(clusters, estimator, shape, given):
    images, labels = clusters(5, 3, shape)
    flat = clone(estimator).set_params(image_shape=given).fit(images.reshape(15, -1), labels)
    features = flat.transform(images.reshape(15, -1))
    assert np.array_equal(features, clone(estimator).fit_transform(images, labels))
    assert features.shape == (15, len(flat.get_feature_names_out()))


@both
@pytest.mark.filterwarnings("error")
def test_one_shot_of_each_palm_is_no_cause_for_a_warning(clusters, estimator):
    probes, labels = clusters(40, 1, noise=0.2)
    assert np.array_equal(clone(estimator).fit(*clusters(40, 1)).predict(probes), labels)


@both
def test_images_of_the_wrong_shape_are_refused(clusters, estimator):
    images, labels = clusters(3, 2)
    with pytest.raises(ValueError, match=r"images of \(12, 10\), not \(12, 1\)"):
        clone(estimator).fit(images, labels).predict(images[:, :, :1])
    with pytest.raises(ValueError, match="grey images"):
        clone(estimator).fit(images[..., None], labels)
    with pytest.raises(ValueError, match="has 120 values"):
        clone(estimator).set_params(image_shape=(6, 10)).fit(images.reshape(6, -1), labels)


def test_s2dldp_scores_each_class_by_its_nearest_sample(clusters):
    (images, labels), (probes, _) = clusters(5, 3), clusters(5, 1, seed=1)
    model = S2DLDP().fit(images, labels)
    distances = cdist(model.transform(probes), model.transform(images)).reshape(5, 5, 3).min(axis=2)
    np.testing.assert_allclose(model.decision_function(probes), -distances, rtol=1e-5)
    assert np.array_equal(model.predict_proba(probes), np.eye(5)[distances.argmin(axis=1)])

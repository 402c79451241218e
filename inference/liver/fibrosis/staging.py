"""Stages fibrosis with the site's model, or says why not. No such model is shipped."""

import logging
from dataclasses import dataclass

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.card import Card
from inference.domain.liver import FibrosisStage
from inference.liver.fibrosis.features import dynamic_features
from inference.liver.fibrosis.radiomics import require_radiomics
from inference.liver.fibrosis.region import dynamic_of
from inference.models.library import Library, Model
from inference.models.scope import OutOfScopeError

MODEL_NAME = "fibrosis"
NOT_STAGED = "Imaging was not used to stage fibrosis"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Staging:
    """The stage with the card of the model that gave it, or a note on why there is none."""

    stage: FibrosisStage | None = None
    cards: tuple[Card, ...] = ()
    notes: tuple[str, ...] = ()


def stage_fibrosis(aligned: AlignedStudy, anatomy: Anatomy, library: Library) -> Staging:
    """Stages fibrosis if the site has a validated model and the study is within its scope."""
    try:
        model = library.find(MODEL_NAME)
        return _staged(aligned, anatomy, model) if model else Staging(notes=(f"{NOT_STAGED}.",))
    except OutOfScopeError as reason:
        return Staging(notes=(f"{NOT_STAGED}: {reason}.",))
    except Exception:  # an optional model must not cost the patient the rest of the report
        log.exception("The model %s failed", MODEL_NAME)
        return Staging(notes=(f"{NOT_STAGED}: the installed model cannot be loaded, and the log says why.",))


def _staged(aligned: AlignedStudy, anatomy: Anatomy, model: Model) -> Staging:
    if not model.card.validated_on_patients:
        raise OutOfScopeError("the installed model has not been validated on patients")
    dynamic = dynamic_of(aligned, anatomy)
    require_radiomics()
    from inference.liver.fibrosis.model import StagingModel, stage_range

    loaded = StagingModel.load(model)
    scores, details = loaded.scores(dynamic_features(dynamic)), loaded.details
    named = tuple((question.words, score) for question, score in scores.items())
    stage = FibrosisStage(
        *stage_range(scores), details.scale, details.population, model.card.name, named, details.prefix
    )
    return Staging(stage, (model.card,))

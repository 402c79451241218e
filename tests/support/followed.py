"""A treated lesion with a past, and the tumour board's conclusions, for the findings of `tests.support.analysed`."""

from dataclasses import replace
from datetime import date

import numpy as np

from inference.domain.board import (
    Board,
    Burden,
    Eligibility,
    LiverResponse,
    OverallResponse,
    ResponseCriteria,
    Transplant,
)
from inference.domain.lesion import Category, Change, EarlierImage, Grade, Viability
from inference.domain.liver import Remnant
from inference.domain.protocol import Phase
from inference.domain.timeline import Timeline, TimePoint
from inference.domain.treatment import Basis, Response, Treatment, TreatmentKind

BASELINE = date(2023, 11, 8)


def followed(lesion, kind=TreatmentKind.CHEMOEMBOLISATION):
    """It was a disc of 40 mm 90 days ago, and has been treated since."""
    outline = np.hypot(*(np.indices((71, 71)) - 35)) <= 10
    earlier = EarlierImage(Phase.PORTAL, np.where(outline, 200.0, 100.0), outline, (2.0, 2.0), is_ct=True)
    enhancing = replace(lesion.size.short_axis, length_mm=12.4)
    points = (
        TimePoint(BASELINE, 34, Category.LR_4),
        TimePoint(date(2024, 2, 6), 40, Category.LR_5),
        TimePoint(date(2024, 5, 6), lesion.size.rounded_mm, None, Response.VIABLE, 12),
    )
    return replace(
        lesion,
        grade=Grade(None, False, ("it is treated",)),
        change=Change(40.0, 90),
        timeline=Timeline(points),
        earlier_images=(earlier,),
        enhancing_mm=12,
        treatment=Treatment(Basis.RECORDED, kind, date(2024, 3, 1)),
        viability=Viability(Response.VIABLE, "a nodule gains 45 HU", enhancing, Phase.PORTAL),
    )


def with_course(findings):
    """Follows the first lesion. It responds by its sum, and a new lesion decides by the other criteria."""
    responses = (
        LiverResponse(ResponseCriteria.MRECIST, OverallResponse.PARTIAL, (1,), 12, BASELINE, 40, 34),
        LiverResponse(
            ResponseCriteria.RECIST, OverallResponse.PROGRESSIVE, (1,), 27, BASELINE, 41, 35, "lesion 2 is new"
        ),
    )
    transplant = Transplant(Eligibility.BEYOND, Eligibility.WITHIN, Eligibility.UNDETERMINED, ((1, 12),))
    remnants = (Remnant("right hepatectomy", (1, 2, 3, 4), 160.3, 37.7, (2,)),)
    return replace(
        findings,
        lesions=(followed(findings.lesions[0]), *findings.lesions[1:]),
        board=Board(responses, transplant=transplant, burden=Burden(3, 12.34, 2.8)),
        liver=replace(findings.liver, lesion_free_ml=426.6, remnants=remnants),
    )

"""The tables of the index: studies and what became of them, patients' facts, and the node's own records."""

from datetime import UTC, date, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, Dialect, Enum, ForeignKey, Index, MetaData, Text, TypeDecorator, event
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from storage.folding import folded


def now() -> datetime:
    """The present time in UTC."""
    return datetime.now(UTC)


class State(StrEnum):
    """Where a study stands. docs/administrator.md explains each."""

    WAITING = "waiting"
    """For the quiet period, or for the rest of its protocol."""
    QUEUED = "queued"
    ANALYSING = "analysing"
    DELIVERING = "delivering"
    DELIVERED = "delivered"
    REFUSED = "refused"
    """A destination has refused a result for good."""
    KEPT = "kept"
    """It has results, and no destination wants them."""
    SKIPPED = "skipped"
    HELD = "held"
    """An administrator must decide."""
    FAILED = "failed"


class DeliveryState(StrEnum):
    """Whether a peer has a result object. A withdrawn or refused one is no longer sent."""

    PENDING = "pending"
    DELIVERED = "delivered"
    WITHDRAWN = "withdrawn"
    REFUSED = "refused"


class Rejection(StrEnum):
    """Why an analysis' results should no longer be seen."""

    REVISED = "revised"
    MISFILED = "misfiled"
    """They name another patient than the study's images now do."""


class Purpose(StrEnum):
    """Why a study is fetched."""

    PRIOR = "prior"
    REQUEST = "request"
    COHORT = "cohort"


class ReviewState(StrEnum):
    """How far a study's review has got."""

    UNREAD = "unread"
    DRAFT = "draft"
    """It has edits that nobody has signed off."""
    SIGNED = "signed"
    OPEN = "open"
    """It was signed off, and its results say something of a lesion that nobody has confirmed."""
    UNSENT = "unsent"
    """It was signed off, and the examination that followed made no revised results."""


REJECTION_NOTE = "rejection_note"
"""The kind of result that takes others back."""


class _Utc(TypeDecorator[datetime]):
    """SQLite forgets the zone and PostgreSQL applies the session's, so both get bare UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    """The base of all tables, with the types and constraint names that they share."""

    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        datetime: _Utc,
        StrEnum: Enum(StrEnum, native_enum=False, length=16, values_callable=lambda kind: [m.value for m in kind]),
    }


def _owner(table: str, **options: Any) -> Any:
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


def _owned(order_by: str, **options: Any) -> Any:
    return relationship(order_by=order_by, cascade="all, delete-orphan", passive_deletes=True, **options)


class StudyRow(Base):
    """One study: its patient, its state and its timers."""

    __tablename__ = "studies"
    # A number is never used twice: logs, the audit trail and workflow ids hold it after the study is deleted.
    __table_args__ = (Index(None, "state", "id"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    uid: Mapped[str] = mapped_column(unique=True)
    patient_id: Mapped[str] = mapped_column(default="", index=True)
    issuer: Mapped[str] = mapped_column(default="")
    patient_name: Mapped[str] = mapped_column(default="")
    birth_date: Mapped[str] = mapped_column(default="")
    sex: Mapped[str] = mapped_column(default="")
    accession: Mapped[str] = mapped_column(default="", index=True)
    search_text: Mapped[str] = mapped_column(default="")
    """The name, patient ID and accession number, folded. It follows them by itself."""
    description: Mapped[str] = mapped_column(default="")
    modality: Mapped[str] = mapped_column(default="")
    study_date: Mapped[date | None]
    images: Mapped[int] = mapped_column(default=0)
    """As counted when the study was last examined."""
    first_received_at: Mapped[datetime] = mapped_column(default=now, index=True)
    last_received_at: Mapped[datetime] = mapped_column(default=now)
    state: Mapped[State] = mapped_column(default=State.WAITING)
    reason: Mapped[str] = mapped_column(default="")
    revision: Mapped[int] = mapped_column(default=0)
    """Rises with every change of the inputs. Work that began at another revision is dropped."""
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    """When a waiting study joins the queue."""
    may_wait: Mapped[bool] = mapped_column(default=True)
    """False once an administrator has asked for the analysis of what is there."""
    failures: Mapped[int] = mapped_column(default=0)
    """How many attempts in a row have failed by the study's own fault."""
    inputs: Mapped[str | None]
    """A digest of what led to the current analysis, so that a re-send costs no second one."""
    settled_at: Mapped[datetime | None] = mapped_column(index=True)
    """When the node finished with the study. The time until the purge counts from then."""
    purged_at: Mapped[datetime | None]

    arrivals: Mapped[list["ArrivalRow"]] = _owned("ArrivalRow.at")
    named_patients: Mapped[list["NamedPatientRow"]] = _owned("NamedPatientRow.id")
    steps: Mapped[list["StepRow"]] = _owned("StepRow.id")
    analyses: Mapped[list["AnalysisRow"]] = _owned("AnalysisRow.id", back_populates="study")
    searches: Mapped[list["SearchRow"]] = _owned("SearchRow.peer")
    fetch: Mapped["FetchRow | None"] = _owned("FetchRow.study_id")
    review: Mapped["ReviewRow | None"] = _owned("ReviewRow.study_id")
    edits: Mapped[list["EditRow"]] = _owned("EditRow.step")
    sign_offs: Mapped[list["SignOffRow"]] = _owned("SignOffRow.step")

    @property
    def has_results(self) -> bool:
        """False also for a study that was analysed only as a prior."""
        return any(analysis.results for analysis in self.analyses)

    @property
    def current(self) -> "AnalysisRow | None":
        """The latest analysis."""
        return self.analyses[-1] if self.analyses else None

    @property
    def lacks_sign_off(self) -> bool:
        """Whether its results are from before its latest sign-off."""
        return bool(self.sign_offs and self.analyses) and self.analyses[-1].at < self.sign_offs[-1].at

    @property
    def deliveries(self) -> list["DeliveryRow"]:
        return [delivery for analysis in self.analyses for delivery in analysis.deliveries]


class ArrivalRow(Base):
    """One way by which a study came. Each may lead to another route."""

    __tablename__ = "arrivals"

    study_id: Mapped[int] = _owner("studies", primary_key=True)
    peer: Mapped[str] = mapped_column(primary_key=True)
    called_ae_title: Mapped[str] = mapped_column(primary_key=True)
    to_node: Mapped[bool | None]
    """Whether that title was the node's own, and not a route's. None in rows from before revision 0002."""
    at: Mapped[datetime] = mapped_column(default=now)


class ArchiveRequest(Base):
    """The timers of something that is asked of an archive until it succeeds or is given up."""

    __abstract__ = True

    asked_at: Mapped[datetime]
    """A report's wait counts from then."""
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    """None once it has ended."""
    attempts: Mapped[int]
    problem: Mapped[str]
    """Why the last attempt failed."""


class SearchRow(ArchiveRequest):
    """The search of one archive for a study's priors."""

    __tablename__ = "searches"

    study_id: Mapped[int] = _owner("studies", primary_key=True)
    peer: Mapped[str] = mapped_column(primary_key=True)
    patient: Mapped[str]
    """A digest of whom it is for. A correction or a merge starts it again."""
    found: Mapped[list[int]] = mapped_column(JSON)
    """The numbers of the priors."""
    found_namesake: Mapped[bool]
    """Whether it passed over a study with the same ID and another birth date or sex."""


class FetchRow(ArchiveRequest):
    """The latest request that an archive hand this study over."""

    __tablename__ = "fetches"

    study_id: Mapped[int] = _owner("studies", primary_key=True)
    peer: Mapped[str]
    purpose: Mapped[Purpose]
    priority: Mapped[int]
    sends_results: Mapped[bool] = mapped_column(default=False)
    series_done: Mapped[list[str]] = mapped_column(JSON)
    """The UIDs of the series that have come, and "moved UID" once for each C-MOVE that was asked for."""
    ended_at: Mapped[datetime | None]
    patient_id: Mapped[str]
    issuer: Mapped[str]
    birth_date: Mapped[str]
    sex: Mapped[str]
    """With the three before it, whom a prior's images must name."""
    moving_until: Mapped[datetime | None]
    """Until when images may come in answer to a C-MOVE."""
    is_marked: Mapped[bool] = mapped_column(default=False)
    """Whether the archive has been seen to name the node as the originator of the C-MOVE."""
    unmarked_sender: Mapped[str | None]
    """The peer whose images were taken for those of the C-MOVE without such a mark."""


class ImageRow(Base):
    """An image that has come since the study's last purge, and which copy of it came last. It shows a lost file too."""

    __tablename__ = "images"

    study_id: Mapped[int] = _owner("studies", primary_key=True)
    instance: Mapped[str] = mapped_column(primary_key=True)
    identity: Mapped[str]
    """With `instance`, the digests in the file's name."""


class NamedPatientRow(Base):
    """One of the patients of a study that is held because its images name several."""

    __tablename__ = "named_patients"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = _owner("studies", index=True)
    patient_id: Mapped[str] = mapped_column(index=True)
    issuer: Mapped[str]
    patient_name: Mapped[str]
    birth_date: Mapped[str]
    sex: Mapped[str]
    accession: Mapped[str] = mapped_column(index=True)
    search_text: Mapped[str] = mapped_column(default="")


@event.listens_for(StudyRow, "before_insert")
@event.listens_for(StudyRow, "before_update")
@event.listens_for(NamedPatientRow, "before_insert")
@event.listens_for(NamedPatientRow, "before_update")
def _fold(_mapper: object, _connection: object, row: StudyRow | NamedPatientRow) -> None:
    row.search_text = folded(row.patient_name, row.patient_id, row.accession)


class StepRow(Base):
    """One event in a study's timeline."""

    __tablename__ = "steps"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = _owner("studies", index=True)
    at: Mapped[datetime] = mapped_column(default=now)
    name: Mapped[str]
    detail: Mapped[str]


class AnalysisRow(Base):
    """One analysis that made results. A study gets another when its inputs change."""

    __tablename__ = "analyses"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = _owner("studies", index=True)
    at: Mapped[datetime] = mapped_column(default=now)
    identity: Mapped[str | None]
    """None once the results are outdated, so that they are made anew and never sent again."""
    status: Mapped[str]
    reason: Mapped[str]
    seconds: Mapped[float]
    patient_id: Mapped[str]
    issuer: Mapped[str]
    """With `patient_id`, the patient that the results name. A correction gives the study another."""
    patient_name: Mapped[str] = mapped_column(default="")
    accession: Mapped[str] = mapped_column(default="")
    rejection: Mapped[Rejection | None]
    series: Mapped[dict[str, int]] = mapped_column(JSON)
    """The number of images in each series, by which a study sent again after the purge is known to be whole."""
    record: Mapped[str | None]
    """Relative to the data folder, as every stored path is."""
    detector: Mapped[str] = mapped_column(default="")
    """The name and version of the model that looked for the lesions."""
    agreement: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    """Of a reviewed analysis, how far the reader agreed with the node."""

    study: Mapped[StudyRow] = relationship(back_populates="analyses")
    results: Mapped[list["ResultRow"]] = _owned("ResultRow.id", back_populates="analysis")
    lesions: Mapped[list["LesionRow"]] = _owned("LesionRow.number")

    @property
    def wrong_patient(self) -> bool:
        """Whether the results name another patient than the study now does."""
        return (self.patient_id, self.issuer) != (self.study.patient_id, self.study.issuer)

    @property
    def deliveries(self) -> list["DeliveryRow"]:
        return [delivery for result in self.results for delivery in result.deliveries]


class LesionRow(Base):
    """One lesion as an analysis measured it. Rows with one tracking UID are one lesion over time."""

    __tablename__ = "lesions"

    analysis_id: Mapped[int] = _owner("analyses", primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    tracking_uid: Mapped[str]
    segments: Mapped[list[int]] = mapped_column(JSON)
    day: Mapped[date]
    long_axis_mm: Mapped[int]
    enhancing_mm: Mapped[int | None]
    category: Mapped[str | None]
    response: Mapped[str | None]
    treatment: Mapped[str | None]
    treated_on: Mapped[date | None]
    baseline_day: Mapped[date]
    baseline_mm: Mapped[int]
    nadir_day: Mapped[date]
    nadir_mm: Mapped[int]


class ReviewRow(Base):
    """A study's line in the worklist. It has one from its first analysis that can be reviewed."""

    __tablename__ = "reviews"
    __table_args__ = (Index(None, "state", "concern"),)

    study_id: Mapped[int] = _owner("studies", primary_key=True)
    state: Mapped[ReviewState] = mapped_column(default=ReviewState.UNREAD)
    concern: Mapped[int | None]
    """Of the gravest finding, from 0 to 7. None while the current analysis has nothing to review."""
    headline: Mapped[str] = mapped_column(default="")
    step: Mapped[int] = mapped_column(default=0)
    """Counts the edits, undos and sign-offs."""


class EditRow(Base):
    """One edit of a review. It is never changed, only undone."""

    __tablename__ = "edits"

    study_id: Mapped[int] = _owner("studies", primary_key=True)
    step: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[dict[str, Any]] = mapped_column(JSON)
    request: Mapped[str | None]
    """The browser's name for it, by which a repeated request is known."""
    undone_step: Mapped[int | None]
    undone_by: Mapped[str | None]


class SignOffRow(Base):
    """One sign-off, with everything that it covers. The latest goes into each analysis of its study."""

    __tablename__ = "sign_offs"

    study_id: Mapped[int] = _owner("studies", primary_key=True)
    step: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    by: Mapped[str]
    content: Mapped[dict[str, Any]] = mapped_column(JSON)


class ResultRow(Base):
    """One DICOM object that an analysis wrote, or a rejection note for some of those."""

    __tablename__ = "results"

    id: Mapped[int] = mapped_column(primary_key=True)
    analysis_id: Mapped[int] = _owner("analyses", index=True)
    kind: Mapped[str]
    path: Mapped[str]
    sop_class_uid: Mapped[str]
    sop_instance_uid: Mapped[str]
    series_instance_uid: Mapped[str]

    analysis: Mapped[AnalysisRow] = relationship(back_populates="results")
    deliveries: Mapped[list["DeliveryRow"]] = _owned("DeliveryRow.id", back_populates="result")

    @property
    def is_note(self) -> bool:
        return self.kind == REJECTION_NOTE


class DeliveryRow(Base):
    """The sending of one result object to one peer."""

    __tablename__ = "deliveries"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    result_id: Mapped[int] = _owner("results", index=True)
    peer: Mapped[str]
    state: Mapped[DeliveryState] = mapped_column(default=DeliveryState.PENDING)
    attempts: Mapped[int] = mapped_column(default=0)
    reason: Mapped[str] = mapped_column(default="")
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    """Set exactly while it is pending."""
    delivered_at: Mapped[datetime | None]
    unwanted: Mapped[bool] = mapped_column(default=False)
    """An administrator withdrew it, so only a re-send that names the peer brings it back."""
    requested: Mapped[bool] = mapped_column(default=False)
    """An administrator asked for it, so it is owed to the peer whatever the routes say, until it is delivered."""
    unanswered: Mapped[int] = mapped_column(default=0)
    """The attempts whose outcome is not known. After one, the peer may have the object."""
    rejection_uid: Mapped[str | None]
    """Of the note that takes it back."""
    transaction_uid: Mapped[str | None] = mapped_column(index=True)
    commit_due_at: Mapped[datetime | None] = mapped_column(index=True)
    """When to ask for commitment. Set exactly while a delivered object waits for it."""
    commit_requests: Mapped[int] = mapped_column(default=0)
    commit_failures: Mapped[int] = mapped_column(default=0)
    committed_at: Mapped[datetime | None]

    result: Mapped[ResultRow] = relationship(back_populates="deliveries")

    @property
    def is_open(self) -> bool:
        """Whether it keeps its study from being settled, or is owed to the peer."""
        is_wanted = self.result.is_note or not self.result.analysis.rejection
        is_refused = self.state is DeliveryState.REFUSED and is_wanted
        return bool(self.due_at or self.commit_due_at or self.requested or is_refused)


class FactRow(Base):
    """One clinical fact of one patient."""

    __tablename__ = "facts"

    patient_id: Mapped[str] = mapped_column(primary_key=True)
    issuer: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    taken: Mapped[str] = mapped_column(primary_key=True)
    """The ISO date of a laboratory value or a treatment; empty for a yes or no, whose value is 1 or 0."""
    value: Mapped[float]
    recorded_at: Mapped[datetime] = mapped_column(default=now)
    source: Mapped[str | None]
    """A digest of the HL7 result or diagnosis that gave it, by which a correction finds it."""


class MergeRow(Base):
    """A retired patient ID, and the one that survives. A survivor is never itself retired."""

    __tablename__ = "merges"

    patient_id: Mapped[str] = mapped_column(primary_key=True)
    issuer: Mapped[str] = mapped_column(primary_key=True)
    survivor_id: Mapped[str] = mapped_column(index=True)
    survivor_issuer: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=now)


class MessageRow(Base):
    """An HL7 message that has taken effect, so that a repeat of it takes none."""

    __tablename__ = "messages"

    digest: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now, index=True)


class AuditRow(Base):
    """One entry of the audit trail: who did what, and to which study."""

    __tablename__ = "audit"
    __table_args__ = (Index(None, "action", "at"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now, index=True)
    actor: Mapped[str]
    action: Mapped[str]
    study_id: Mapped[int | None] = mapped_column(index=True)
    """No foreign key: the trail outlives the study."""
    accession: Mapped[str] = mapped_column(default="")
    """The study's at that time."""
    detail: Mapped[str]


class RejectedSenderRow(Base):
    """A caller that was not let in, with the reason and the time of its last attempt."""

    __tablename__ = "rejected_senders"

    protocol: Mapped[str] = mapped_column(primary_key=True)
    address: Mapped[str] = mapped_column(primary_key=True)
    calling: Mapped[str] = mapped_column(primary_key=True)
    called: Mapped[str] = mapped_column(primary_key=True)
    reason: Mapped[str]
    at: Mapped[datetime]


class WorkerRow(Base):
    """A running worker, and when it last said that it was alive."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]

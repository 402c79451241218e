from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, text

from dicom_node.service import agreement
from storage import journal, studies
from storage.index import Index, StorageError
from storage.search import StudyFilter, studies_matching
from storage.tables import AnalysisRow, Base, NamedPatientRow, State, StudyRow
from tests.support.network import free_port
from tests.support.postgresql import postgresql


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def index(request, tmp_path_factory, unavailable):
    folder = tmp_path_factory.mktemp("data")
    if request.param == "sqlite":
        yield Index(folder)
    else:
        with postgresql(unavailable) as url:
            yield Index(folder, url)


def test_the_migrations_make_the_tables_that_the_code_expects(index):
    with index.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_times_keep_their_instant(index):
    with index.write() as session:
        study = studies.lock_or_create(session, "1.1")
        study.due_at = datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    with index.read() as session:
        assert session.get(StudyRow, study.id).due_at == datetime(2030, 1, 1, 10, tzinfo=UTC)


def test_agreement_is_added_up_by_month(index):
    counts = {"accepted": 2, "rejected": 1, "added": 0, "categories": 2, "categories_stood": 1}
    common = {"status": "", "reason": "", "seconds": 1, "patient_id": "", "issuer": "", "series": {}, "detector": "m"}
    with index.write() as session:
        for number, month in enumerate(["2026-01", "2026-02", "2026-02"]):
            rows = [AnalysisRow(**common, agreement=each) for each in (counts | {"month": month}, None)]
            studies.lock_or_create(session, f"1.9.{number}").analyses += rows
    months = agreement.by_month(index)
    assert [(each.month, each.studies, each.findings) for each in months] == [("2026-02", 2, 6), ("2026-01", 1, 3)]
    assert agreement.by_model(months)[0].counts.categories_stood == 3


def test_concurrent_writers_make_one_study_and_lose_no_change(index):
    def touch(_):
        with index.write() as session:
            studies.lock_or_create(session, "1.2").revision += 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(touch, range(40)))
    with index.read() as session:
        assert [study.revision for study in studies_matching(session, StudyFilter("1.2"), 10, None)] == [40]


def test_studies_are_found_by_parts_in_any_case_and_by_days(index):
    with index.write() as session:
        one, other = (studies.lock_or_create(session, uid) for uid in ("2.1", "2.2"))
        one.patient_name, one.accession, one.study_date = "Müller-Weiß^Éva", "AB_77", date(2024, 3, 1)
        other.patient_name, other.patient_id, other.study_date = "Иванов^Иван", "abx77", date(2024, 3, 2)
        second = dict.fromkeys(("patient_id", "issuer", "birth_date", "sex", "accession"), "")
        other.named_patients.append(NamedPatientRow(patient_name="Second^Case", **second))
        journal.audit(session, "Ada (console)", "saw", one.id)

    def found(words="", **conditions):
        with index.read() as session:
            return [each.uid for each in studies_matching(session, StudyFilter(contains=words, **conditions), 9, None)]

    assert found("eva MULLER") == found("weiss, É") == found("b_7") == found("2.1") == ["2.1"]
    assert found("ИВАНОВ") == found("ABX") == found("secon") == found(first_day=date(2024, 3, 2)) == ["2.2"]
    assert found("77", last_day=date(2024, 3, 1)) == ["2.1"]
    assert found("77", first_day=date.today(), last_day=date.today(), by_arrival=True) == ["2.2", "2.1"]
    assert found("%") == found("^") == found("eva иван") == []
    with index.write() as session:
        studies.lock(session, one.id).patient_name = "Corrected"
        journal.audit(session, "Ada (console)", "saw", one.id)
        assert len(journal.audit_trail(session, journal.AuditFilter(user="ada", accession="ab_77"), 9, None)) == 1
    assert (found("muller"), found("correct")) == ([], ["2.1"])


@pytest.mark.parametrize(("words", "state"), [("A1", None), ("A1", State.DELIVERED), ("", State.FAILED), ("", None)])
def test_listing_studies_reads_no_more_rows_than_it_shows(tmp_path, words, state):
    index = Index(tmp_path)
    with index.write() as session:
        rows = [{"uid": str(n), "accession": f"A{n}", "state": State.DELIVERED} for n in range(3000)]
        session.execute(StudyRow.__table__.insert(), rows)
    thousands_of_steps = []
    event.listen(
        index.engine,
        "checkout",
        lambda connection, *_: connection.set_progress_handler(lambda: thousands_of_steps.append(1), 1000),
    )
    with index.read() as session:
        studies_matching(session, StudyFilter(words, state=state), 10, None)
    assert not thousands_of_steps


def test_an_index_from_a_later_release_is_refused(tmp_path):
    with Index(tmp_path).write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StorageError, match="later release"):
        Index(tmp_path)


def test_an_unreachable_database_is_named_without_its_password(tmp_path):
    with pytest.raises(StorageError, match="cannot be opened") as raised:
        Index(tmp_path, f"postgresql://node:hunter2@127.0.0.1:{free_port()}/none")
    assert "hunter2" not in str(raised.value)


def test_a_postgresql_database_that_is_not_utf8_is_refused(tmp_path, unavailable):
    with postgresql(unavailable) as url, psycopg.connect(url, autocommit=True) as server:
        for encoding in ("SQL_ASCII", "LATIN1"):
            server.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
            with pytest.raises(StorageError, match=f"has the encoding {encoding}"):
                Index(tmp_path, f"{url.rpartition('/')[0]}/{encoding.lower()}")


def test_only_one_thread_at_a_time_polls_for_sqlites_lock(tmp_path):
    index, waiting, most_waiting = Index(tmp_path), [], []
    event.listen(index.engine, "checkout", lambda *_: (waiting.append(1), most_waiting.append(len(waiting))))
    event.listen(index.engine, "checkin", lambda *_: waiting.pop())

    def touch(number):
        with index.write() as session:
            studies.lock_or_create(session, str(number))

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(touch, range(64)))
    assert max(most_waiting) == 1


def test_erasing_traces_gives_way_to_a_long_reader_and_succeeds_later(tmp_path):
    index, log = Index(tmp_path), tmp_path / "index.sqlite-wal"
    with ThreadPoolExecutor(1) as pool, index.read() as reader:
        reader.execute(text("SELECT * FROM studies")).all()
        with index.write() as session:
            studies.lock_or_create(session, "1.1")
        pool.submit(index.erase_traces, wait_seconds=0).result(timeout=20)
        assert log.stat().st_size
    with index.read() as first, index.read() as second:
        assert {each.scalar(text("PRAGMA busy_timeout")) for each in (first, second)} == {30_000}
    index.erase_traces(wait_seconds=0)
    assert not log.stat().st_size

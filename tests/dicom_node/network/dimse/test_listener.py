import copy
import errno
import os
import socket
import stat
import struct
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder
from pynetdicom import AE, build_context
from pynetdicom.dsutils import encode, split_dataset
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from dicom_node.network import contexts
from dicom_node.service import housekeeping, operations
from storage.tables import ImageRow, State, StudyRow, now
from tests.support.network import HOST, answers, associate, midway, send, series, wait_for
from tests.support.service import Bench

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def bench(tmp_path):
    with Bench(tmp_path) as bench:
        yield bench


def stored(bench):
    """The files, without the marks of absent images."""
    return [path for path in bench.files() if path.suffix not in (".awaited", ".refused")]


def rejection(bench, **options):
    """pynetdicom's client sometimes sees the closed socket before the rejection, and is asked again."""
    association = wait_for(lambda: (a := associate(bench.port, **options)).acceptor.primitive and a)
    assert association.is_rejected
    return association.acceptor.primitive.reason_str


def test_only_a_listed_peer_at_its_address_calling_our_title_is_let_in(bench, caplog):
    assert answers(bench.port)
    assert rejection(bench, calling="STRANGER") == "Calling AE title not recognised"
    assert rejection(bench, called="OTHER") == "Called AE title not recognised"
    assert rejection(bench, bind_address=("127.0.0.2", 0)) == "Calling AE title not recognised"
    assert "Rejected 'STRANGER' at 127.0.0.1" in caplog.text
    assert "this is not the address of pacs" in caplog.text


def test_a_peer_may_have_a_host_name_and_further_addresses(bench):
    bench.configure(peers={"pacs": {"host": "localhost", "also_from": ["127.0.0.8/31"]}})
    assert answers(bench.port)
    assert answers(bench.port, bind_address=("127.0.0.9", 0))
    assert not answers(bench.port, bind_address=("127.0.0.10", 0))


def test_a_change_takes_effect_without_dropping_an_association_and_a_wrong_one_does_not(bench):
    study = series(2)
    association = associate(bench.port, study)
    assert association.send_c_store(study[0]).Status == 0
    bench.configure(peers={"new": {"ae_title": "NEW", "host": HOST, "port": 104}})
    assert answers(bench.port, calling="NEW")
    bench.configure(peers={"new": {"prot": 105}})
    assert answers(bench.port, calling="NEW")
    assert "did you mean port?" in bench.live.problem
    assert association.send_c_store(study[1]).Status == 0
    association.release()


def test_associations_are_limited_and_bare_connections_do_not_count(bench):
    bench.configure(limits={"associations": 12})
    idlers = [socket.create_connection((HOST, bench.port)) for _ in range(3)]
    held = [associate(bench.port) for _ in range(12)]
    assert all(association.is_established for association in held)
    assert rejection(bench) == "Local limit exceeded"
    held.pop().release()
    wait_for(lambda: answers(bench.port))
    for association in held:
        association.release()
    for idler in idlers:
        idler.close()


def test_an_idle_peer_is_dropped(bench):
    bench.configure(limits={"idle_seconds": 1})
    association = associate(bench.port)
    wait_for(lambda: association.is_aborted, 30)


def test_the_time_that_storing_takes_is_not_the_senders_silence(bench):
    bench.configure(limits={"idle_seconds": 2})
    with ThreadPoolExecutor() as pool:
        with bench.index.write():
            sending = pool.submit(send, bench.port, series(1))
            assert not wait([sending], timeout=4).done
        assert [response.get("Status") for response in sending.result()] == [0]


def test_a_huge_pdu_closes_the_connection_unread(bench):
    with socket.create_connection((HOST, bench.port), timeout=30) as connection:
        connection.sendall(struct.pack(">BBL", 1, 0, 2**32 - 1))
        assert connection.recv(100) == b""
    assert answers(bench.port)


def test_the_bytes_are_stored_unchanged_and_private(bench):
    (image,) = series(1, Rows=1024, Columns=2048, PixelData=os.urandom(2**22))
    bench.send([image])
    (path,) = bench.files()
    meta, offset = split_dataset(path)
    assert path.read_bytes()[offset:] == encode(image, False, True)
    assert (meta.MediaStorageSOPInstanceUID, meta.TransferSyntaxUID) == (
        image.SOPInstanceUID,
        uid.ExplicitVRLittleEndian,
    )
    assert not [p for p in bench.index.files.root.rglob("*") if stat.S_IMODE(p.stat().st_mode) & 0o077]


def test_file_and_folder_are_synced_before_the_answer(bench, monkeypatch):
    synced, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda descriptor: (synced.add(os.fstat(descriptor).st_ino), fsync(descriptor)))
    bench.send(series(1))
    (path,) = bench.files()
    assert {each.stat().st_ino for each in (path, *path.parents[:3])} <= synced


def test_every_accepted_syntax_has_a_decoder_and_is_received(bench):
    images = []
    for syntax in contexts.LOSSLESS + contexts.LOSSY:
        assert get_decoder(syntax).is_available
        (image,) = series(1)
        image.file_meta.TransferSyntaxUID = syntax
        if syntax.is_compressed:
            image.PixelData = encapsulate([b"never decoded here"])
            image["PixelData"].is_undefined_length = True
        images.append(image)
    bench.send(images)
    stored = {each.SOPInstanceUID: each.PixelData for each in map(pydicom.dcmread, bench.files())}
    assert stored == {image.SOPInstanceUID: image.PixelData for image in images}


@pytest.mark.parametrize(
    ("sop_class", "proposed", "chosen"),
    [
        (uid.CTImageStorage, [uid.JPEG2000, uid.JPEGLosslessSV1, uid.ExplicitVRLittleEndian], uid.JPEGLosslessSV1),
        (uid.MRImageStorage, [uid.JPEGExtended12Bit, uid.MPEG2MPML], None),
        (uid.VideoEndoscopicImageStorage, [uid.MPEG2MPML], uid.MPEG2MPML),
        (StudyRootQueryRetrieveInformationModelFind, [uid.ImplicitVRLittleEndian], None),
    ],
)
def test_negotiation(bench, sop_class, proposed, chosen):
    association = AE("PACS").associate(HOST, bench.port, [build_context(sop_class, proposed)], "LIVER_AI")
    assert [context.transfer_syntax[0] for context in association.accepted_contexts] == [chosen] * bool(chosen)
    association.release()


def test_private_classes_and_reports_fail_neither_the_transfer_nor_the_study(bench):
    study = series(3)
    others = [
        *series(1, study[0], SOPClassUID="1.3.12.2.1107.5.9.1", Rows=None),
        *series(1, study[0], SOPClassUID=uid.XRayRadiationDoseSRStorage, Modality="SR", PatientID=""),
    ]
    bench.send([*others[::-1], *study])
    assert len(bench.files()) == 5
    assert bench.summary(study).patient_id == study[0].PatientID
    bench.examine()
    assert len(bench.jobs[0].files) == 3


def test_a_second_copy_changes_nothing_and_one_uid_in_two_series_is_two_images(bench):
    (image,) = series(1)
    altered, moved = copy.deepcopy(image), copy.deepcopy(image)
    altered.PixelData = b"\1" * 128
    moved.SeriesInstanceUID = uid.generate_uid()
    bench.send([image, altered, moved])
    assert [pydicom.dcmread(path).PixelData for path in bench.files()] == [image.PixelData] * 2


def test_every_instance_restarts_the_quiet_period(bench):
    study = series(2)
    association = associate(bench.port, study)
    association.send_c_store(study[0])
    first = bench.summary(study).due_at
    wait_for(lambda: association.send_c_store(study[1]).Status == 0 and bench.summary(study).due_at > first)
    association.release()


def test_one_commit_covers_the_images_of_a_patient_and_the_quiet_period_runs_from_the_last(bench, monkeypatch):
    monkeypatch.setattr("storage.studies.RECEPTION_COVER", timedelta(hours=1))
    study = series(5)
    bench.send(study)
    with bench.index.read() as session:
        assert session.scalar(select(StudyRow.revision)) == 1
    wait_for(lambda: bench.summary(study).due_at < now() + timedelta(minutes=1))
    bench.images(study)[0].unlink()
    bench.examine()
    assert "1 of its images was refused, cut short or lost" in bench.summary(study).reason


def test_the_end_of_one_association_leaves_the_cover_of_another(bench, monkeypatch):
    monkeypatch.setattr("storage.studies.RECEPTION_COVER", timedelta(hours=1))
    study = series(4)
    other = associate(bench.port, study)
    other.send_c_store(study[0])
    bench.send(study[1:])
    with bench.index.read() as session:
        wait_for(lambda: session.rollback() or session.scalar(select(func.count(ImageRow.instance))) == 4)
    assert bench.summary(study).due_at > now() + timedelta(minutes=50)
    other.release()


@pytest.mark.parametrize("items", [b"\0\0", struct.pack(">LB", 1, 1), struct.pack(">LBB", 9, 1, 0)])
def test_a_malformed_data_pdu_ends_its_association_alone(bench, items):
    association = associate(bench.port)
    association.dul.socket.socket.sendall(struct.pack(">BxL", 4, len(items)) + items)
    wait_for(lambda: association.is_aborted)
    assert answers(bench.port)


def test_a_command_may_come_in_several_pdus(bench):
    study = series(2)
    association = associate(bench.port, study)
    association.acceptor.primitive.user_information[0].maximum_length_received = 40
    assert association.dimse.maximum_pdu_size == 40
    assert [association.send_c_echo().Status, *(association.send_c_store(each).Status for each in study)] == [0] * 3
    association.release()
    assert len(bench.images(study)) == 2


@pytest.mark.parametrize(
    ("attributes", "status", "comment"),
    [
        ({"StudyInstanceUID": ""}, 0xA900, "StudyInstanceUID is empty"),
        ({"StudyInstanceUID": "../../x"}, 0xA900, "StudyInstanceUID is no valid UID"),
        ({"SeriesInstanceUID": "1.2/../3"}, 0xA900, "SeriesInstanceUID is no valid UID"),
        ({"SOPInstanceUID": "../1"}, 0xA900, "SOPInstanceUID is no valid UID"),
        ({"Rows": 65535, "Columns": 65535}, 0xC001, "limits.instance_voxels"),
        ({"NumberOfFrames": 2**31 - 1}, 0xC001, "limits.instance_voxels"),
        ({"Rows": 512, "Columns": 512}, 0xC000, "fewer pixels than its header claims"),
        ({"PixelData": bytes(3 * 2**20)}, 0xC001, "limits.instance_mb"),
    ],
)
def test_a_bad_instance_is_refused_by_name_and_the_next_is_taken(bench, attributes, status, comment):
    bench.configure(limits={"instance_mb": 1})
    refused, taken = send(bench.port, [*series(1, **attributes), *series(1)])
    assert (refused.Status, taken.Status) == (status, 0)
    assert comment in refused.ErrorComment
    assert len(stored(bench)) == 1
    bench.examine()
    reasons = [study.reason for study in operations.list_studies(bench.index, state=State.FAILED)]
    assert comment in " ".join(reasons + [entry.detail for entry in operations.audit_trail(bench.index)])


def test_the_size_limit_holds_for_what_a_deflated_instance_inflates_to(bench):
    bench.configure(limits={"instance_mb": 4})
    fits, bomb = series(1, PixelData=bytes(3 * 2**20)) + series(1, PixelData=bytes(2**25))
    fits.file_meta.TransferSyntaxUID = bomb.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert [response.Status for response in send(bench.port, [fits, bomb])] == [0, 0xC001]
    assert [pydicom.dcmread(path).PixelData for path in stored(bench)] == [fits.PixelData]


def test_a_broken_sequence_fails_that_instance_alone(bench, monkeypatch):
    broken = struct.pack("<HH2sxxI", 8, 0x1032, b"SQ", 0xFFFFFFFF) + b"\xfe\xff\x00\xe0\xff\xff\xff\xff" + b"\x08\x00"
    streams = iter([broken, None])
    monkeypatch.setattr("pynetdicom.association.encode", lambda *arguments: next(streams) or encode(*arguments))
    assert [response.Status for response in send(bench.port, series(2))] == [0xC000, 0]


def test_a_study_past_the_instance_limit_is_held_and_not_analysed_in_part(bench):
    bench.configure(limits={"study_instances": 3})
    study = series(5)
    assert [response.Status for response in send(bench.port, study)] == [0, 0, 0, 0xC001, 0xC001]
    bench.examine()
    assert bench.summary(study).state is State.HELD
    assert not bench.jobs


def test_a_low_disk_answers_a700_and_stores_nothing(bench):
    bench.configure(limits={"free_disk_mb": 2**40})
    assert send(bench.port, series(1))[0].Status == 0xA700
    assert [(path.suffix, path.stat().st_size) for path in wait_for(bench.files)] == [(".awaited", 0)]


@pytest.mark.parametrize(
    ("target", "error"),
    [
        ("os.fsync", OSError(errno.ENOSPC, "No space left on device")),
        ("storage.index.Index.write", OperationalError("", {}, OSError())),
        ("storage.files.keep_instance", UnicodeError()),
    ],
)
def test_a_failing_disk_or_index_answers_a700(bench, monkeypatch, target, error):
    def fail(*_):
        raise error

    study = series(2)
    bench.send(study[:1])
    monkeypatch.setattr(target, fail)
    assert send(bench.port, study[1:])[0].Status == 0xA700
    assert len(stored(bench)) == 1


def test_a_file_cut_short_by_a_power_cut_is_ignored_until_it_comes_again(bench):
    (image,) = series(1)
    bench.send([image])
    (path,) = bench.files()
    os.truncate(path, path.stat().st_size - 2)
    assert not bench.index.files.images(image.StudyInstanceUID)
    bench.send([image])
    assert pydicom.dcmread(bench.index.files.images(image.StudyInstanceUID)[0]).PixelData == image.PixelData


def test_a_connection_lost_inside_an_instance_leaves_only_what_was_acknowledged(bench):
    study = series(2, PixelData=bytes(3 * 2**20))
    association = associate(bench.port, study)
    association.send_c_store(study[0])

    def cut():
        wait_for(lambda: len(stored(bench)) == 2)
        association.dul.socket.socket.shutdown(socket.SHUT_RDWR)

    midway(association, cut)
    association.dimse_timeout = 5
    assert "Status" not in association.send_c_store(study[1])
    wait_for(lambda: len(stored(bench)) == 1)


def test_what_a_dead_listener_was_receiving_is_swept_and_a_living_ones_is_not(bench):
    (image,) = series(1, PixelData=bytes(3 * 2**20))
    incoming = bench.index.files.incoming

    def sweep():
        wait_for(lambda: any(path.stat().st_size for path in incoming.iterdir()))
        (incoming / "left").write_bytes(b"Doe^Jane")
        housekeeping.sweep_abandoned(bench.index)

    association = associate(bench.port, [image])
    midway(association, sweep)
    assert association.send_c_store(image).Status == 0
    association.release()
    assert not list(incoming.iterdir())


def test_real_instances_of_every_kind_are_taken_unless_their_uids_are_empty(bench, shared):
    for folder in sorted((shared / "data" / "dicom").glob("*/")):
        paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and pydicom.misc.is_dicom(path)]
        for instance in map(pydicom.dcmread, paths[:1] + paths[-1:]):
            complete = all(instance.get(f"{level}InstanceUID") for level in ("Study", "Series", "SOP"))
            instance.SOPInstanceUID = instance.SOPInstanceUID or uid.generate_uid()
            instance.SOPClassUID = instance.SOPClassUID or uid.CTImageStorage
            (response,) = send(bench.port, [instance])
            assert response.Status == (0 if complete else 0xA900), (folder.name, response.get("ErrorComment"))

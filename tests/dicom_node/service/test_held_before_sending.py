"""A peer can take many seconds to accept an association, and a study can be held in that time."""

from pynetdicom import evt

from storage.tables import DeliveryState, State
from tests.support.network import HOST, as_patient, series
from tests.support.quick_analysis import CLASSES
from tests.support.service import Bench


def test_a_study_that_is_held_between_the_association_and_the_first_object_sends_nothing(tmp_path):
    study, states, offered = series(PatientID="WRONG"), [], []
    corrected = as_patient(study, PatientID="RIGHT")

    def hold_before_accepting(event):
        states.append(bench.summary(study).state)
        bench.send(corrected[:1])
        bench.examine()
        states.append(bench.summary(study).state)

    with Bench(tmp_path) as bench:
        handlers = [(evt.EVT_REQUESTED, hold_before_accepting), (evt.EVT_C_STORE, lambda e: offered.append(e) or 0)]
        server = bench.pacs.ae.start_server((HOST, bench.pacs.port), block=False, evt_handlers=handlers)
        bench.process(study)
        server.shutdown()
        assert (states, offered) == ([State.DELIVERING, State.HELD], [])
        results = bench.detail(study).analyses[0].results
        assert {delivery.state for result in results for delivery in result.deliveries} == {DeliveryState.WITHDRAWN}

        bench.pacs.start()
        bench.process(corrected)
        assert [result.PatientID for result in bench.pacs.received] == ["RIGHT"] * len(CLASSES)

"""`python -m tests.support.doomed_node work CONFIG`: a quick node that meets a fatal error and then hangs."""

import runpy
import threading

if __name__ == "__main__":
    from dbos import DBOS

    from dicom_node.service import node

    def fail(*_):
        raise KeyError

    DBOS.enqueue_workflow, node._SHUTDOWN_SECONDS = fail, 1
    threading.Thread(target=threading.Event().wait).start()  # Python waits for it, so only the time limit ends the node
    runpy.run_module("tests.support.quick_node", run_name="__main__")

"""`python -m tests.support.quick_node ROLE CONFIG`: the node, with the quick analysis in its child."""

import sys
from pathlib import Path

if __name__ == "__main__":
    from dicom_node.console.launch import serve_console
    from dicom_node.service import node

    role, config = sys.argv[1:]
    node.run(
        Path(config),
        serve_console,
        listen=role != "work",
        work=role != "listen",
        analysis="tests.support.quick_analysis",
    )

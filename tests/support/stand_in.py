"""A stand-in for an outside program: `stand_in.py WHAT LABELS IMAGE...`. It reads with another library than the node.

WHAT is `bright` (label 1 where the last image exceeds the first by 50, or 50 itself), a label map to copy, or a fault.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

what, result, *images = sys.argv[1:]
if notes := os.environ.get("NOTES"):
    helper = [sys.executable, "-c", "import time; time.sleep(600)"]
    pids = [os.getpid(), subprocess.Popen(helper, start_new_session=True).pid]
    files = sorted(str(path) for path in Path().rglob("*") if path.is_file())
    seen = {"pids": pids, "folder": str(Path.cwd()), "files": files, "environment": dict(os.environ)}
    seen |= {"arguments": sys.argv[1:], "can_be_stopped": signal.getsignal(signal.SIGTERM) == signal.SIG_DFL}
    Path(f"{notes}.part").write_text(json.dumps(seen))
    Path(f"{notes}.part").rename(notes)

if what == "fail":
    sys.exit("no weights were found.")
if what == "crash":
    os.abort()
if what == "garbage":
    Path(result).write_text("not an image")
if what in ("hang", "hog"):
    held = b"x" * (600 * 2**20 if what == "hog" else 0)
    time.sleep(600)
if what in ("silent", "garbage"):
    sys.exit()

import SimpleITK as sitk  # noqa: E402 - the faults above need not wait for it

first, last = (sitk.ReadImage(path) for path in (images[0], images[-1]))
if what.endswith(".nii"):
    labels = sitk.Resample(sitk.ReadImage(what), first, interpolator=sitk.sitkNearestNeighbor)
else:
    labels = (last - first if len(images) > 1 else first) > 50
if what == "lost":
    labels = sitk.GetImageFromArray(sitk.GetArrayFromImage(labels))
if what == "probabilities":
    labels = sitk.Cast(labels, sitk.sitkFloat32) * 0.9
if what == "first_half":
    labels[labels.GetWidth() // 2 :, :, :] = 0
sitk.WriteImage(labels * 255 if what == "bytes" else labels, result)

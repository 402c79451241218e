"""An analysis that only runs the program of the model whose folder is the job's file. It starts without torch."""

import numpy as np

from inference.models.card import read_card
from inference.models.outside.program import ProgramLabeller


def warm_up(models_dir):
    pass


def run(job):
    ProgramLabeller(read_card(job.files[0]).runs, job.files[0]).label(np.zeros((1, 4, 4, 4), np.float32), np.eye(4))

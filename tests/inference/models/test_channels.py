from dataclasses import replace

import pytest
import torch

from inference.domain.protocol import Phase
from inference.models.channels import channels
from inference.models.preprocessing import Preprocessing

CT = Preprocessing((1, 1, 1), (-40, 160), "hounsfield", ("arterial", "portal", "delayed"))
MR = replace(CT, window=(0, 3), unit="liver")


def read(inputs, **phases):
    """One voxel's channels, from its value and the liver's in each phase. The first is the reference."""
    volumes = {Phase(name): torch.full((1, 1, 1), float(value)) for name, (value, _) in phases.items()}
    livers = {Phase(name): liver for name, (_, liver) in phases.items()}
    return channels(inputs, volumes, livers, next(iter(volumes))).flatten().tolist()


def test_each_phase_lies_beside_its_own_liver_and_an_absent_one_is_flagged():
    assert read(CT, portal=(60, 110), arterial=(95, 70)) == [0, 1, 1, -2, 1, 0, 0]


def test_a_place_that_a_phase_does_not_reach_reads_as_if_the_phase_were_absent():
    assert read(CT, portal=(60, 110), arterial=(torch.nan, 70)) == read(CT, portal=(60, 110))


def test_the_scale_of_each_mr_sequence_does_not_matter():
    assert read(MR, portal=(2, 4), arterial=(9, 3)) == pytest.approx(read(MR, portal=(200, 400), arterial=(90, 30)))


def test_a_transitional_phase_stands_in_for_a_delayed_one_only_where_that_is_absent():
    assert read(MR, portal=(2, 4), transitional=(1, 3)) == read(MR, portal=(2, 4), delayed=(1, 3))
    assert read(MR, delayed=(2, 4), transitional=(1, 3)) == read(MR, delayed=(2, 4))


def test_a_phase_without_channels_and_a_network_without_phases_use_the_first_channel_alone():
    assert read(CT, undetermined=(160, 110)) == [2, 0, 0, 0, 0, 0, 0]
    assert read(replace(CT, phases=()), portal=(160, 110)) == [2]

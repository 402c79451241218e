"""The rigid and the deformable transform, each fitted to the blocks by Gauss-Newton steps."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
import SimpleITK as sitk
from scipy import fft, sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from inference.imaging.grid import Grid
from inference.registration.blocks import Pull
from inference.registration.sampling import affine, places_in, sample

NODE_SPACING_MM = 16.0
# The weights of the regularisers, against the mismatch of the blocks.
BENDING = 0.015  # a lesion moves with the liver around it
SWELLING = 2.0  # breathing hardly compresses the liver
UNEVEN_SWELLING = 10.0  # no single spot is compressed, so a lesion that fills with contrast keeps its size
STRETCHING = 0.0005  # the deformation levels off away from the organs
DAMPING = 1e-4  # keeps a step finite in directions that no block constrains
SOLVER_STEPS = 12


@dataclass(frozen=True, eq=False)
class Rigid:
    """A rotation followed by a shift, of points in the patient."""

    shift_mm: np.ndarray
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))

    def __call__(self, points_mm: np.ndarray) -> np.ndarray:
        return affine(points_mm, self.rotation, self.shift_mm)

    def improved(self, pull: Pull) -> Rigid:
        """The transform after one Gauss-Newton step."""
        pivot_mm = pull.centres_mm.mean(0)
        turning = np.cross(np.eye(3), (pull.centres_mm - pivot_mm)[:, None]).transpose(0, 2, 1)
        basis = np.concatenate([np.broadcast_to(np.eye(3), turning.shape), turning], axis=2)
        normal = basis.reshape(-1, 6).T @ (pull.stiffness @ basis).reshape(-1, 6)
        step = np.linalg.solve(normal + DAMPING * np.eye(6), np.einsum("bap,ba->p", basis, pull.force))
        turn = Rotation.from_rotvec(step[3:]).as_matrix()
        return Rigid(self(pivot_mm + step[:3] - turn @ pivot_mm), self.rotation @ turn)


@dataclass(frozen=True, eq=False)
class Deformation:
    """A smooth displacement field, linear between the nodes of a coarse grid, followed by a rigid motion."""

    rigid: Rigid
    nodes: Grid
    displacements_mm: np.ndarray
    """One row for each node."""

    @classmethod
    def at_rest(cls, rigid: Rigid, extent: Grid) -> Deformation:
        """The rigid motion alone, with nodes that cover `extent`."""
        nodes = extent.with_spacing((NODE_SPACING_MM,) * 3)
        return cls(rigid, nodes, np.zeros((np.prod(nodes.shape), 3)))

    def __call__(self, points_mm: np.ndarray) -> np.ndarray:
        displacements_mm = self.displacements_mm.T.reshape(3, *self.nodes.shape)
        return self.rigid(points_mm + sample(displacements_mm, places_in(self.nodes, points_mm)).T)

    def improved(self, pull: Pull) -> Deformation:
        """The deformation after one regularised Gauss-Newton step.

        The step is solved in the cosine basis, where the bending energy is diagonal and so easy to precondition.
        """
        spread = _interpolation(self.nodes, pull.centres_mm)
        penalty = self._penalty
        typical = np.einsum("baa->", pull.stiffness) / self.displacements_mm.size
        swelling, cost = _swelling(self.nodes, spread.sum(0) > 0)
        gather, squeeze = spread.T, swelling.T

        def pressure(displacements_mm: np.ndarray) -> np.ndarray:
            return np.reshape(squeeze @ (cost @ (swelling @ displacements_mm.ravel())), (-1, 3))

        def resistance(spectrum: np.ndarray) -> np.ndarray:
            step_mm = self._from_spectrum(spectrum)
            forces = gather @ np.einsum("bij,bj->bi", pull.stiffness, spread @ step_mm) + pressure(step_mm)
            return np.asarray(self._to_spectrum(forces) + (penalty + DAMPING) * spectrum)

        force = self._to_spectrum(gather @ pull.force - pressure(self.displacements_mm))
        force -= penalty * self._to_spectrum(self.displacements_mm)
        system = LinearOperator((force.size, force.size), resistance, dtype=float)
        step, _ = cg(system, force, maxiter=SOLVER_STEPS, M=sparse.diags_array(1 / (penalty + typical + DAMPING)))
        return replace(self, displacements_mm=self.displacements_mm + self._from_spectrum(step))

    def volume_change(self, points_mm: np.ndarray) -> np.ndarray:
        """The factor by which the tissue at each point grows. At 0 and below it is folded."""
        differences = [self(points_mm + step) - self(points_mm - step) for step in np.eye(3)]
        return np.asarray(np.linalg.det(np.stack(differences, axis=1) / 2))

    def transform(self, extent: Grid) -> sitk.Transform:
        """The whole motion as a SimpleITK displacement field that reaches past every edge of `extent`."""
        corners = self.nodes.to_index(extent.to_patient(list(product(*((-1, side) for side in extent.shape)))))
        first, last = np.floor(corners.min(0)), np.ceil(corners.max(0))
        grid = replace(self.nodes, shape=tuple((last - first + 1).astype(int)), origin_mm=self.nodes.point(first))
        points_mm = grid.to_patient(np.indices(grid.shape).reshape(3, -1).T)
        return sitk.DisplacementFieldTransform(grid.image((self(points_mm) - points_mm).reshape(*grid.shape, 3)))

    @cached_property
    def _penalty(self) -> np.ndarray:
        z, y, x = np.ix_(*(2 - 2 * np.cos(np.pi * np.arange(side) / side) for side in self.nodes.shape))
        laplacian = z + y + x
        return np.repeat((BENDING * laplacian**2 + STRETCHING * laplacian).ravel(), 3)

    def _to_spectrum(self, rows: np.ndarray) -> np.ndarray:
        return np.ravel(fft.dctn(rows.reshape(*self.nodes.shape, 3), axes=(0, 1, 2), norm="ortho"))

    def _from_spectrum(self, spectrum: np.ndarray) -> np.ndarray:
        return np.reshape(fft.idctn(spectrum.reshape(*self.nodes.shape, 3), axes=(0, 1, 2), norm="ortho"), (-1, 3))


def _interpolation(nodes: Grid, points_mm: np.ndarray) -> sparse.csr_array:
    """The matrix that takes values at the nodes to values at the points. Beyond the last node they stay as they are."""
    last = np.array(nodes.shape) - 1
    indices = np.clip(nodes.to_index(points_mm), 0, last)
    lower = np.minimum(indices.astype(np.int32), last - 1)
    z, y, x = (np.stack([1 - fraction, fraction]) for fraction in (indices - lower).T)
    weights = (z[:, None, None] * y[:, None] * x).reshape(8, -1).T
    corners = np.ravel_multi_index(np.indices((2, 2, 2)).reshape(3, -1), nodes.shape)
    columns = np.add.outer(np.ravel_multi_index(lower.T, nodes.shape), corners)
    starts = np.arange(0, weights.size + 1, 8)
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(points_mm), np.prod(nodes.shape)))


def _swelling(nodes: Grid, within: np.ndarray) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Two matrices: from displacements to the divergence of each cell whose nodes are all `within`, and its cost."""
    corners, firsts = (np.indices(shape).reshape(3, -1) for shape in ((2, 2, 2), np.array(nodes.shape) - 1))
    cells = np.add.outer(np.ravel_multi_index(firsts, nodes.shape), np.ravel_multi_index(corners, nodes.shape))
    used = within[cells].all(1)
    count, weights = used.sum(), (corners.T - 0.5) / 2 @ np.linalg.inv(nodes.steps_mm).T
    columns = (3 * cells[used, :, None] + np.arange(3)).ravel()
    starts = np.arange(0, columns.size + 1, weights.size)
    divergence = sparse.csr_array((np.tile(weights.ravel(), count), columns, starts), (count, 3 * within.size))

    pairs = KDTree(firsts.T[used]).query_pairs(1, output_type="ndarray")
    each = sparse.eye_array(count, format="csr")
    differences = each[pairs[:, 0]] - each[pairs[:, 1]]
    return divergence, SWELLING * each + UNEVEN_SWELLING * differences.T @ differences

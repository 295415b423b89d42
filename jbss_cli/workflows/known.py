"""What a run is told beforehand: a truth to score against, templates, or maps to follow."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from jbss_cli.analysis.naming.labels import Label, labels_of
from jbss_cli.analysis.naming.templates import Templates, names_inside
from jbss_cli.analysis.score import true_mixing
from jbss_cli.errors import DataError, UsageError
from jbss_cli.io.maps import check_maps, open_maps, read_maps
from jbss_cli.io.regions import Region
from jbss_cli.io.spaces import Space
from jbss_cli.linalg import Array
from jbss_cli.options import Guides, Options, flag
from jbss_cli.plan.plan import Plan, Reference
from jbss_cli.reduction.mask import NOTHING
from jbss_cli.reduction.reader import Precedent
from jbss_cli.results.decisions import Decision
from jbss_cli.results.read import Result, load_result
from jbss_cli.simulate.truth import Truth
from jbss_cli.workflows.learnt import Learnt


@dataclass(frozen=True)
class Known:
    truth: Truth | None
    templates: Templates | None
    reference: Reference | None
    earlier: Result | None
    labels: list[Label]
    """Of the reference's components, if it has any."""
    learnt: Learnt | None = None
    """By the earlier fit."""

    @classmethod
    def read(cls, guides: Guides, earlier: Result | None = None) -> Known:
        truth = Truth.read(Path(guides.truth)) if guides.truth else None
        path = str(earlier.folder) if earlier else guides.reference
        reference = Reference(path, earlier is not None) if path else None
        templates, learnt = Templates.read(guides), Learnt.of_result(earlier) if earlier else None
        return cls(truth, templates, reference, earlier, _labels(path, earlier), learnt)

    @classmethod
    def following(cls, learnt: Learnt) -> Known:
        """A fit that has no folder."""
        return cls(None, None, Reference("", is_result=True), None, [], learnt)

    def paths(self, options: Options) -> list[str | None]:
        """Of the inputs other than scans."""
        guides = [value for name, value in vars(options.guides).items() if name != "mesh"]
        guides += options.guides.mesh
        earlier = self.reference.path if self.reference else None
        return [earlier, options.reading.mask, *guides, *options.cleaning.confounds]

    def imply_order(self, options: Options) -> Options:
        """Reference maps fix the number of components, and a truth suggests it."""
        asked = options.reduction.n_components
        if self.truth and options.reading.temporal:
            raise UsageError("Simulated sources are spatial, so --truth needs --domain spatial.")
        size = asked or (self.truth.n_components if self.truth else None)
        if self.reference:
            learnt = self.learnt
            size = len(learnt.maps) if learnt else open_maps(self.reference.path).n_volumes
            idle = [flag(*each) for each in options.method.given().items() if each[0] != "seed"]
            idle += ["-n"] * (asked not in (None, size))
            if idle:
                raise UsageError(f"--reference fixes the components; leave out {', '.join(idle)}.")
        return replace(options, reduction=replace(options.reduction, n_components=size))

    def check(self, plan: Plan, space: Space) -> None:
        """Fail now, from the headers, if any of it is for other data."""
        if self.truth:
            self.true_mixing(plan)
        if self.templates:
            check_maps(self.templates.path, space)
        if self.learnt:
            if (size := self.learnt.samples.space.size) != space.size:
                raise UsageError(
                    f"The result has {size} time points, and the new scans {space.size}."
                )
        elif self.reference:
            check_maps(self.reference.path, space)

    def precedent(self, plan: Plan) -> Precedent | None:
        """New scans are normalised if the originals were."""
        if not self.learnt:
            return None
        asked, count = plan.reduction.normalise, len(plan.subjects)
        normalised = [self.learnt.normalised if asked is None else asked] * count
        # `apply` may drop subjects and voxels, and records that. A transformer keeps them all.
        return Precedent(normalised, None if self.earlier else [NOTHING] * count)

    def true_mixing(self, plan: Plan) -> list[Array]:
        assert self.truth
        paths = [Path(subject.runs[0].source.path) for subject in plan.subjects]
        return true_mixing(self.truth, paths, [subject.n_volumes for subject in plan.subjects])

    def reference_maps(self, samples: Region) -> Array:
        if self.learnt:
            return self.learnt.maps[:, samples.mask[self.learnt.samples.mask]]
        assert self.reference
        return read_maps(self.reference.path, samples.space)[:, samples.mask]


def _labels(path: str | None, earlier: Result | None) -> list[Label]:
    """Those of the result that the maps belong to, or else the names inside their file."""
    if path and not earlier:
        with suppress(DataError):
            beside = load_result(Path(path).parent)
            earlier = beside if beside.record.group_components == Path(path).name else None
    if earlier:
        return labels_of(earlier)
    if not (path and (found := names_inside(path))):
        return []
    return [
        Label(n, {"name": found[n], "kind": "network"} if n in found else {}, Decision())
        for n in range(1, open_maps(path).n_volumes + 1)
    ]

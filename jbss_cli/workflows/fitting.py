"""Plan, reduce and fit: what the commands and the scikit-learn transformer share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from jbss_cli.fit import Fit, fit_method, fit_reference
from jbss_cli.io.maps import check_meshes
from jbss_cli.io.meshes import Mesh
from jbss_cli.options import Options
from jbss_cli.plan.notices import announce
from jbss_cli.plan.resolve import make_plan
from jbss_cli.plan.sources import Request
from jbss_cli.progress import Progress
from jbss_cli.reduction.cohort import Cohort, reduce_cohort
from jbss_cli.runtime import start_runtime
from jbss_cli.workflows.known import Known


@contextmanager
def fitting(
    request: Request, options: Options, known: Known, progress: Progress, near: Path
) -> Iterator[tuple[Cohort, Fit, Sequence[Mesh]]]:
    """Workers last until the block ends, as do scratch files, if any are needed, in `near`."""
    with progress.stage("headers"):
        plan, inputs = make_plan(
            request,
            options,
            None if known.reference else options.method,
            reference=known.reference,
            fixed=known.learnt.fixed if known.learnt else None,
        )
        known.check(plan, inputs.space)
        meshes = check_meshes(options.guides.mesh, inputs.space, plan.geometry.template)
    announce(plan, inputs, options, progress)

    with (
        start_runtime(options.resources, progress) as runtime,
        reduce_cohort(plan, inputs, runtime, near, known.precedent(plan)) as cohort,
    ):
        with progress.stage("separate"):
            if plan.method:
                fit = fit_method(cohort.stacks(), cohort.n_components, plan.method, progress)
            else:
                fit = fit_reference(cohort.stacks(), known.reference_maps(cohort.samples))
        yield cohort, fit, meshes

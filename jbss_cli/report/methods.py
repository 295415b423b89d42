"""A methods paragraph for a paper, and the command that repeats the run, from a Record.

Both reach pages that people share, so they name files but never a folder.
"""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from jbss_cli.algorithms.solve import selector
from jbss_cli.catalogue import ALGORITHMS, LAGGED_ALONE, NILEARN
from jbss_cli.errors import some
from jbss_cli.io.bids import entities
from jbss_cli.options import Method, flag
from jbss_cli.plan.confounds import is_pattern
from jbss_cli.plan.describe import cleaning_steps, exclusions, spread
from jbss_cli.plan.plan import Plan, file_name
from jbss_cli.results.record import Record


@dataclass(frozen=True)
class Citations:
    works: list[str] = field(default_factory=list)

    def __call__(self, work: str) -> str:
        if work not in self.works:
            self.works.append(work)
        return f"[{self.works.index(work) + 1}]"


def methods_paragraph(record: Record) -> tuple[str, list[str]]:
    """The text, and the works that it cites by number."""
    cite, plan = Citations(), record.plan
    sentences = [*_data(record), *_selection(plan)]
    if steps := cleaning_steps(plan):
        by_nilearn = any(run.is_cleaned for run in plan.runs)
        tool = f", as in nilearn {cite(NILEARN)}," if by_nilearn else ""
        sentences.append(f"Each run was cleaned{tool} by {'; '.join(steps)}.")
    sentences += _reduction(record)
    sentences += _method(record, plan.method, cite) if plan.method else _reference(record)
    sentences += _scores(record)
    return " ".join(sentences), cite.works


def shareable_command(plan: Plan) -> str:
    """The options that shape the result."""
    applied = plan.reference and plan.reference.is_result
    words = ["jbss", *(["bids", "DERIVATIVES", "OUTPUT"] if plan.fmriprep else ["run", "FILES"])]
    given = (
        plan.reduction.given()
        | plan.reading.given()
        | plan.cleaning.given()
        | plan.selection.given()
    )
    if applied:
        words[1:] = ["apply", "RESULT", "FILES"]
        given = {k: v for k, v in given.items() if k not in ("n_components", "mask", "domain")}
    elif plan.reference:
        given["reference"] = plan.reference.path
    if plan.method:
        usual = Method(plan.method.algo, refine=plan.method.refine).settled(len(plan.subjects))
        chosen = plan.method.given().items()
        given = {
            k: v for k, v in chosen if k in ("algo", "refine") or v != getattr(usual, k)
        } | given
    if plan.fmriprep and not applied:
        given |= {"space": plan.geometry.template, "separate_runs": plan.separate_runs or None}
        given |= _selected(plan)
        given.setdefault("smooth", 0)
        given.setdefault("denoise", None if plan.cleaning.confounds else "none")
    for name, value in given.items():
        if name in ("mask", "reference"):
            value = file_name(value)
        elif name == "exclude":
            value = tuple(map(file_name, value))
        elif name == "confounds":
            beside = is_pattern(value) and value[0] == "{dir}/" + file_name(value[0])
            value = value[0] if beside else "TABLES"
        if value is not None:
            words.append(flag(name, value))
        if value is not None and not isinstance(value, bool):
            text = f"{value:g}" if isinstance(value, float) else str(value)
            words.append(",".join(value) if isinstance(value, tuple) else text)
    return shlex.join(words)


def _selected(plan: Plan) -> dict[str, tuple[str, ...]]:
    """The flags that choose these runs from a folder that has others too."""
    files = [run.source.file for run in plan.runs] + [e.file for e in plan.excluded if e.file]
    pairs = list(map(entities, files))
    flags = {"task": "task", "ses": "session", "run": "run", "res": "res", "den": "den"}
    return {
        name: tuple(sorted({own[key] for own in pairs}))
        for key, name in flags.items()
        if all(key in own for own in pairs)
    }


def _data(record: Record) -> Iterator[str]:
    plan, count = record.plan, record.n_datasets
    runs, geometry = plan.runs, plan.geometry
    trs = [run.tr for run in runs if run.tr]
    facts = [f"{spread(run.n_volumes for run in runs)} time points" + " per run" * (len(runs) > 1)]
    if len(runs) > count:
        facts.insert(0, f"{len(runs):,} runs")
    if trs:
        unknown = f", unknown for {len(runs) - len(trs)} runs" * (len(trs) < len(runs))
        facts.append(f"TR {spread(trs)} s{unknown}")
    if geometry.description and geometry.unit != "features":
        facts.append(geometry.description.partition(" mm")[0] + " mm" * (geometry.unit == "voxels"))
    if geometry.template:
        facts.append(f"in {geometry.template} space")
    noun, verb = ("datasets", "were") if count > 1 else ("dataset", "was")
    version = record.versions["jbss"]
    yield f"{count:,} {noun} ({'; '.join(facts)}) {verb} analysed with jbss {version}."
    if plan.reading.temporal:
        yield (
            f"The samples were {record.n_samples:,} time points, and the observations each "
            f"dataset's {geometry.unit}{_mask(plan)}."
        )
    else:
        lost = f", after dropping {record.dropped_voxels:,} that too many datasets lacked"
        yield (
            f"The samples were {record.n_samples:,} {geometry.unit}{_mask(plan)}"
            f"{lost * bool(record.dropped_voxels)}."
        )


def _selection(plan: Plan) -> Iterator[str]:
    if limit := plan.selection.max_mean_fd:
        yield f"Runs needed a mean framewise displacement of at most {limit:g} mm."
    if minutes := plan.selection.min_minutes:
        yield f"Each dataset needed at least {minutes:g} minutes of data after scrubbing."
    if plan.excluded:
        labels = set(plan.labels)
        people = len({each.label for each in plan.excluded} - labels)
        runs = sum(each.label in labels for each in plan.excluded)
        counts = f"{people} dataset{'s' * (people != 1)}" + f" and {runs} further runs" * bool(runs)
        causes = some(exclusions(plan.excluded, plan.labels))
        yield f"Beyond those, {counts} had been left out: {causes}."


def _mask(plan: Plan) -> str:
    without = sum(not any(run.brain_mask for run in subject.runs) for subject in plan.subjects)
    return {
        "given": f" inside the mask {file_name(plan.reading.mask or '')}",
        "result": " that the earlier result had used",
        "brain masks": " inside fMRIPrep's brain masks"
        + f" (or, for {without} datasets that had none, one computed from the data)"
        * bool(without),
        "computed": " inside a brain mask computed from each scan's first volumes",
        "none": "",
    }[plan.geometry.mask]


def _reduction(record: Record) -> Iterator[str]:
    plan = record.plan
    if len(plan.runs) > record.n_datasets:
        yield "A subject's runs were centred, scaled to unit variance and joined in time."
    if normalised := sum(subject.normalised for subject in record.subjects):
        where = "" if normalised == record.n_datasets else f" in {normalised} datasets"
        yield f"For the fit, all {plan.geometry.unit} were scaled to unit variance{where}."
    elif plan.reduction.normalise is False:
        yield f"The {plan.geometry.unit} kept their own variances."
    yield (
        f"Each dataset was centred, reduced to at most {record.subject_components} principal "
        "components and whitened."
    )


def _reference(record: Record) -> Iterator[str]:
    reference, maps = record.plan.reference, "the group components of an earlier result"
    if reference and not reference.is_result:
        maps = f"the reference maps {file_name(reference.path)}"
    yield (
        f"In each, {record.n_components} components were found as the sources that correlate best "
        f"with {maps}, among those that overlap as these do."
    )


def _method(record: Record, method: Method, cite: Citations) -> Iterator[str]:
    size, entry = f"{record.n_components} components", method.entry
    if record.plan.reduction.n_components == "auto":
        size += ", a number estimated from the datasets' eigenvalues,"
    how = f"{entry.title} {cite(entry.citation)}"
    if method.algo == "accm":
        how += _accm(record, cite) if method.refine else ", as published and without refinement"
    elif entry.covariances and record.subject_components > record.n_components:
        first = selector(method)
        name = "refined ACCM" if first == "accm" else first.upper()
        how += f", within subspaces selected by {name} {cite(ALGORITHMS[first].citation)}"
    if method.init == "random":
        how += ", from a random start"
    elif method.init:
        name = method.init.upper() + " as published" * (method.init == "accm" and not method.refine)
        how += f", starting from {name} {cite(ALGORITHMS[method.init].citation)}"
    if method.lags:
        how += f", using covariances at lags 0 to {method.lags}"
        how += f", as in SOBI {cite(LAGGED_ALONE)}" if record.n_datasets == 1 else ""
    yield f"Then {size} were separated by {how}."
    if method.max_iter:
        limits = f"a tolerance of {method.tol:g} and at most {method.max_iter:,} iterations"
        if not record.converged:
            cause = record.stop_reason.replace("max_iter", "that limit")
            yield f"With {limits}, the fit did not converge: {cause} stopped it."
        elif record.stop_reason == "tolerance":
            yield f"With {limits}, it converged in {record.iterations:,}."
        else:
            yield f"The limits were {limits}."
    if method.is_random(record.n_datasets):
        yield f"The random seed was {method.seed}."
    if record.n_datasets > 1:
        yield (
            "Components were signed to agree across datasets and ordered by shared variance; a "
            "group component is the standardised mean of the datasets' own."
        )


def _scores(record: Record) -> Iterator[str]:
    if record.held_out_correlation is not None:
        how = "with the reference" if record.plan.reference else "between datasets"
        yield (
            "With demixing estimated again on one half of the samples, the mean correlation "
            f"{how} on the other half was {record.held_out_correlation:.3f}, which is "
            f"{'' if record.above_chance else 'not '}above chance at p < 0.01."
        )
    if weights := [each.shrinkage.weight for each in record.subjects if each.shrinkage]:
        yield (
            "Personal maps were estimated by ridge regression toward the group's, with each "
            "dataset's shrinkage and smoothing cross-validated between the halves of its scan; its "
            f"own data had a weight of {spread(round(weight, 2) for weight in weights)}."
        )


def _accm(record: Record, cite: Citations) -> str:
    vectors, details = "the leading eigenvectors of the stacked covariance", record.details
    jade = ALGORITHMS["jade"].citation
    if details.get("start") == "jade":
        sweeps = f", refined by {record.iterations} sweeps on {vectors}" * bool(record.iterations)
        return f", of which the best start was JADE {cite(jade)} of the group components{sweeps}"
    text = f", refined on {vectors}" if record.iterations else f", taken from {vectors}"
    if details.get("polished"):
        text += " and then on all of it" if record.iterations else " and refined on all of it"
    if details.get("turned"):
        text += f", with the strongest components then rotated by JADE {cite(jade)}"
    return text

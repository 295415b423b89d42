"""A methods paragraph for a paper, from what a result records."""

from typing import Any

from jbss_cli.options import STRATEGY_PRESETS, Cleaning, Options

_ACCM = (
    "Gabrielson B, Akhonda MABS, Lehmann I, Adalı T. An efficient analytic solution for joint "
    "blind source separation."
)
_IVA_G = (
    "Anderson M, Adalı T, Li X-L. Joint blind source separation with multivariate Gaussian model: "
    "algorithms and performance analysis. IEEE Trans Signal Process 60:1672–1683, 2012."
)
_MCCA = (
    "Kettenring JR. Canonical analysis of several sets of variables. Biometrika 58:433–451, 1971."
)
_GJD = (
    "Li X-L, Adalı T, Anderson M. Joint blind source separation by generalized joint "
    "diagonalization of cumulant matrices. Signal Process 91:2314–2322, 2011."
)
_JADE = (
    "Cardoso J-F, Souloumiac A. Blind beamforming for non-Gaussian signals. IEE Proc F "
    "140:362–370, 1993."
)
_NILEARN = (
    "Abraham A et al. Machine learning for neuroimaging with scikit-learn. Front Neuroinform "
    "8:14, 2014."
)

_DESCRIPTIONS = {
    "accm": ("analytic cross-correlation minimisation (ACCM)", _ACCM),
    "iva-g": ("independent vector analysis with a multivariate Gaussian model (IVA-G)", _IVA_G),
    "iva-l-sos": (
        "independent vector analysis with a correlated Laplace model (IVA-L-SOS)",
        _IVA_G,
    ),
    "jbss-sos": ("generalised joint diagonalisation of covariances (JBSS-SOS)", _GJD),
    "jade": ("joint approximate diagonalisation of cumulant eigenmatrices (JADE)", _JADE),
}
_REGRESSORS = {
    "high_pass": "cosine drift",
    "motion": "head motion",
    "wm_csf": "white matter and CSF signals",
    "global_signal": "the global signal",
    "compcor": "CompCor components",
}


def cleaning_steps(cleaning: Cleaning, fmriprep: bool) -> list[str]:
    """Each step that is on, as a phrase."""
    regressors = [_REGRESSORS[name] for name in cleaning.denoise if name in _REGRESSORS]
    if len(cleaning.denoise) == 1 and cleaning.denoise[0] in STRATEGY_PRESETS:
        regressors = [f"nilearn's '{cleaning.denoise[0]}' confounds"]
    flagged = (fmriprep or cleaning.denoise) and cleaning.dummy_scans is None
    steps = {
        "removal of non-steady-state volumes": flagged,
        f"removal of the first {cleaning.dummy_scans} volumes": cleaning.dummy_scans,
        f"smoothing with a {cleaning.smooth:g} mm FWHM Gaussian kernel": cleaning.smooth,
        "linear detrending": cleaning.detrend,
        f"Butterworth high-pass filtering at {cleaning.high_pass} Hz": cleaning.high_pass,
        f"Butterworth low-pass filtering at {cleaning.low_pass} Hz": cleaning.low_pass,
        f"regression of {', '.join(regressors)}": regressors,
        "regression of the given confounds": cleaning.confounds,
        "scrubbing of high-motion volumes": {"scrub", "scrubbing"} & set(cleaning.denoise),
        f"scrubbing above {cleaning.scrub} mm framewise displacement": cleaning.scrub,
    }
    return [phrase for phrase, is_on in steps.items() if is_on]


def methods_paragraph(summary: dict[str, Any]) -> tuple[str, list[str]]:
    """The text, and the works that it cites by number."""
    options, cited = Options.among(summary["options"]), []

    def cite(work: str) -> str:
        if work not in cited:
            cited.append(work)
        return f"[{cited.index(work) + 1}]"

    temporal = options.reading.domain == "temporal"
    count, name = summary["n_datasets"], summary["algorithm"]
    sentences = [
        f"{count:,} dataset{'s were' if count > 1 else ' was'} analysed with jbss "
        f"{summary['versions']['jbss']}, taking {summary['n_samples']:,} "
        f"{'time points' if temporal else 'locations'} as samples."
    ]
    if steps := cleaning_steps(options.cleaning, any(each["label"] for each in summary["inputs"])):
        sentences.append(f"Cleaning followed nilearn {cite(_NILEARN)}: {'; '.join(steps)}.")
    if normalised := sum(subject["normalised"] for subject in summary["subjects"]):
        where = "" if normalised == count else f" in {normalised} datasets"
        sentences.append(f"For the fit, each location was scaled to unit variance{where}.")
    sentences.append(
        f"Each dataset was centred, reduced to at most {summary['subject_components']} principal "
        "components and whitened."
    )
    size = f"{summary['n_components']} components"
    if options.preparation.n_components == "auto":
        size += ", the median of the datasets' estimated orders,"
    if name == "reference":
        sentences.append(f"In each, {size} were found as the sources closest to reference maps.")
        return " ".join(sentences), cited
    title, work = _DESCRIPTIONS.get(name, (f"multiset CCA with the {name.upper()} cost", _MCCA))
    how = f"{title} {cite(work)}"
    if name == "accm" and options.method.refine:
        how += ", refined on the leading eigenvectors of the stacked covariance"
        if summary["details"].get("start") == "jade":
            how += f" from a start given by JADE {cite(_JADE)} of the group components"
    elif name not in ("accm", "jade") and summary["subject_components"] > summary["n_components"]:
        how += f", within subspaces selected by refined ACCM {cite(_ACCM)}"
    sentences.append(f"Then {size} were separated by {how}.")
    if count > 1:
        sentences.append(
            "Components were signed to agree across datasets and ordered by shared variance; a "
            "group component is the standardised mean of the datasets' own."
        )
    return " ".join(sentences), cited

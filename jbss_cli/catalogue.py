"""Every algorithm: its solver, its defaults, its needs and whom to cite.

Solvers are named rather than imported, so that `jbss --help` can list them without NumPy.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Algorithm:
    solver: str
    """`module.function` in `jbss_cli.algorithms`."""
    title: str
    citation: str
    init: str | None = None
    """The default start; None if the algorithm takes none."""
    max_iter: int | None = None
    tol: float | None = None
    """None if the algorithm does not iterate."""
    covariances: float = 0
    """Memory needed, in NK×NK matrices; zero if it selects its own N dimensions."""
    inverts: bool = False
    """Whether it needs the stacked covariance to have full rank."""
    oblique: bool = False
    """Whether its rows are meant to be non-orthogonal, and can start another as they are."""
    alone: bool = False
    """Whether it can separate a single dataset."""
    lagged: bool = False
    """Whether it takes --lags, with which it can separate a single dataset too."""
    cumulants: bool = False
    """Whether it ties datasets together by fourth-order cumulants, and not by correlation."""
    most_components: int | None = None
    most_sources: int | None = None
    """The largest N × K."""


def _mcca(name: str, covariances: float, *, iterates: bool, inverts: bool) -> Algorithm:
    entry = Algorithm(
        f"mcca.{name}",
        f"multiset canonical correlation analysis with the {name.upper()} cost",
        "Kettenring JR. Canonical analysis of several sets of variables. Biometrika 58(3):433–451, "
        "1971.",
        covariances=covariances,
        inverts=inverts,
    )
    return replace(entry, init="sumcorr", max_iter=1000, tol=1e-6) if iterates else entry


_LI_2011 = (
    "Li X-L, Adalı T, Anderson M. Joint blind source separation by generalized joint "
    "diagonalization of cumulant matrices. Signal Processing 91(10):2314–2322, 2011."
)
ALGORITHMS = {
    "accm": Algorithm(
        "accm.accm",
        "analytic cross-correlation minimisation (ACCM)",
        "Gabrielson B, Akhonda MABS, Lehmann I, Adalı T. An efficient analytic solution for joint "
        "blind source separation.",
        max_iter=1000,
        tol=1e-5,
    ),
    "iva-g": Algorithm(
        "iva_g.iva_g",
        "independent vector analysis with a multivariate Gaussian model (IVA-G)",
        "Anderson M, Adalı T, Li X-L. Joint blind source separation with multivariate Gaussian "
        "model: algorithms and performance analysis. IEEE Transactions on Signal Processing "
        "60(4):1672–1683, 2012.",
        init="accm",
        max_iter=1000,
        tol=1e-5,
        covariances=2.2,
        inverts=True,
        oblique=True,
    ),
    "iva-l-sos": Algorithm(
        "iva_l_sos.iva_l_sos",
        "independent vector analysis with a correlated Laplace model (IVA-L-SOS)",
        "Bhinge S, Mowakeaa R, Calhoun VD, Adalı T. Extraction of time-varying spatiotemporal "
        "networks using parameter-tuned constrained IVA. IEEE Transactions on Medical Imaging "
        "38(7):1715–1725, 2019.",
        init="iva-g",
        max_iter=1000,
        tol=1e-4,
        covariances=2.2,
        inverts=True,
        oblique=True,
    ),
    "sumcorr": _mcca("sumcorr", 2.2, iterates=False, inverts=False),
    "maxvar": _mcca("maxvar", 5, iterates=False, inverts=False),
    "minvar": _mcca("minvar", 5, iterates=False, inverts=True),
    "ssqcor": _mcca("ssqcor", 5, iterates=True, inverts=False),
    "genvar": _mcca("genvar", 5, iterates=True, inverts=True),
    "jbss-sos": Algorithm(
        "jbss_sos.jbss_sos",
        "generalised joint diagonalisation of covariances (JBSS-SOS)",
        _LI_2011,
        init="sumcorr",
        max_iter=2000,
        tol=1e-5,
        covariances=2.2,
        lagged=True,
    ),
    "jbss-cum4": Algorithm(
        "jbss_cum4.jbss_cum4",
        "generalised joint diagonalisation of fourth-order cross-cumulant matrices (JBSS-CUM4)",
        _LI_2011,
        max_iter=2000,
        tol=1e-5,
        cumulants=True,
        most_components=32,
        most_sources=1000,
    ),
    "jade": Algorithm(
        "jade.jade",
        "joint approximate diagonalisation of cumulant eigenmatrices (JADE)",
        "Cardoso J-F, Souloumiac A. Blind beamforming for non-Gaussian signals. IEE Proceedings F "
        "(Radar and Signal Processing) 140(6):362–370, 1993.",
        max_iter=2000,
        tol=1e-5,
        alone=True,
        most_components=200,
    ),
}
LAGGED_ALONE = (
    "Belouchrani A, Abed-Meraim K, Cardoso J-F, Moulines E. A blind source separation technique "
    "using second-order statistics. IEEE Transactions on Signal Processing 45(2):434–444, 1997."
)
NILEARN = (
    "Abraham A, Pedregosa F, Eickenberg M, Gervais P, Mueller A, Kossaifi J, Gramfort A, Thirion "
    "B, Varoquaux G. Machine learning for neuroimaging with scikit-learn. Frontiers in "
    "Neuroinformatics 8:14, 2014."
)
_PUBLISHED_ACCM = replace(
    ALGORITHMS["accm"],
    solver="accm_published.published_accm",
    max_iter=None,
    tol=None,
    covariances=9,
)


def algorithm(name: str, refine: bool = True) -> Algorithm:
    return _PUBLISHED_ACCM if name == "accm" and not refine else ALGORITHMS[name]

"""Clinical cohorts from the R package survival, arranged so that `~ .` is safe."""

from importlib.resources import files

import pandas as pd

from arcsurv.checks import check_flag


def load_pbc(raw: bool = False) -> pd.DataFrame:
    """The Mayo Clinic trial in primary biliary cholangitis.

    Parameters
    ----------
    raw : bool
        Give R's 418 rows, whose `status` is 0 (censored), 1 (transplant) or 2 (death).

    Returns
    -------
    DataFrame
        The 312 randomised patients by `id`: `time` in days, `status` (1 is death; a transplant
        censors) and 17 baseline covariates. 36 rows lack a laboratory value.

    Notes
    -----
    From the R package survival, under the LGPL (version 2 or later).
    Therneau and Grambsch (2000), *Modeling Survival Data: Extending the Cox Model*.

    Examples
    --------
    >>> pbc = load_pbc()
    >>> len(pbc), int(pbc["status"].sum())
    (312, 125)
    """
    table = _read("pbc")
    if check_flag("raw", raw):
        return table
    trial = table.dropna(subset="trt").set_index("id").assign(status=lambda t: t["status"] == 2)
    return _outcome_first(
        trial.astype(dict.fromkeys(["trt", "ascites", "hepato", "spiders", "stage"], "int64"))
    )


def load_gbsg(raw: bool = False) -> pd.DataFrame:
    """The German Breast Cancer Study Group's trial in node-positive breast cancer.

    Parameters
    ----------
    raw : bool
        Give R's table, where the time is called `rfstime`.

    Returns
    -------
    DataFrame
        686 patients by `pid`: `time` in days, `status` (1 is recurrence or death) and 8
        baseline covariates.

    Notes
    -----
    From the R package survival, under the LGPL (version 2 or later).
    Royston and Altman (2013), *BMC Medical Research Methodology* 13:33.

    Examples
    --------
    >>> gbsg = load_gbsg()
    >>> len(gbsg), int(gbsg["status"].sum())
    (686, 299)
    """
    table = _read("gbsg")
    if check_flag("raw", raw):
        return table
    return _outcome_first(table.set_index("pid").rename(columns={"rfstime": "time"}))


def load_colon(raw: bool = False) -> pd.DataFrame:
    """A trial of adjuvant chemotherapy for colon cancer.

    Parameters
    ----------
    raw : bool
        Give R's 1,858 rows: for each patient, one for recurrence and one for death (`etype`).

    Returns
    -------
    DataFrame
        The 888 patients with complete records, by `id`: `time` in days, `status` (1 is death)
        and 11 baseline covariates.

    Notes
    -----
    From the R package survival, under the LGPL (version 2 or later).
    Moertel et al. (1990), *New England Journal of Medicine* 332:352-358.

    Examples
    --------
    >>> colon = load_colon()
    >>> len(colon), int(colon["status"].sum())
    (888, 430)
    """
    table = _read("colon")
    if check_flag("raw", raw):
        return table
    deaths = table[table["etype"] == 2].dropna().drop(columns=["study", "etype"]).set_index("id")
    return _outcome_first(deaths.astype({"nodes": "int64", "differ": "int64"}))


def load_lung(raw: bool = False) -> pd.DataFrame:
    """The North Central Cancer Treatment Group's patients with advanced lung cancer.

    Parameters
    ----------
    raw : bool
        Give R's table, with `status` as 1/2 and the institution's code `inst`, which is a
        label and not a quantity.

    Returns
    -------
    DataFrame
        228 patients: `time` in days, `status` (1 is death) and 7 covariates, with missing
        values.

    Notes
    -----
    From the R package survival, under the LGPL (version 2 or later).
    Loprinzi et al. (1994), *Journal of Clinical Oncology* 12:601-607.

    Examples
    --------
    >>> lung = load_lung()
    >>> len(lung), int(lung["status"].sum())
    (228, 165)
    """
    table = _read("lung")
    if check_flag("raw", raw):
        return table
    return _outcome_first(table.drop(columns="inst").assign(status=table["status"] == 2))


def load_veteran(raw: bool = False) -> pd.DataFrame:
    """The Veterans' Administration trial of two treatments for lung cancer.

    Parameters
    ----------
    raw : bool
        Keep R's order of columns.

    Returns
    -------
    DataFrame
        137 patients: `time` in days, `status` (1 is death) and 6 baseline covariates.

    Notes
    -----
    From the R package survival, under the LGPL (version 2 or later).
    Kalbfleisch and Prentice (1980), *The Statistical Analysis of Failure Time Data*.

    Examples
    --------
    >>> veteran = load_veteran()
    >>> len(veteran), int(veteran["status"].sum())
    (137, 128)
    """
    table = _read("veteran")
    return table if check_flag("raw", raw) else _outcome_first(table)


def load_heart(raw: bool = False) -> pd.DataFrame:
    """The Stanford heart transplant programme, with transplant as a time-varying covariate.

    Parameters
    ----------
    raw : bool
        Give R's table, where the status is called `event` and `id` is a column.

    Returns
    -------
    DataFrame
        172 intervals of 103 patients, by `id`, which repeats: `start` and `stop` in days,
        `status` (1 is death) and 4 covariates. `age` is in years, less 48.

    Notes
    -----
    From the R package survival, under the LGPL (version 2 or later).
    Crowley and Hu (1977), *Journal of the American Statistical Association* 72:27-36.

    Examples
    --------
    >>> heart = load_heart()
    >>> len(heart), int(heart["status"].sum())
    (172, 75)
    """
    table = _read("heart")
    if check_flag("raw", raw):
        return table
    return _outcome_first(table.set_index("id").rename(columns={"event": "status"}))


def load_mgus2(raw: bool = False) -> pd.DataFrame:
    """Mayo Clinic patients with monoclonal gammopathy, in whom death competes with progression.

    Parameters
    ----------
    raw : bool
        Give R's table, with a time and a status for progression (`ptime`, `pstat`) and another
        pair for death (`futime`, `death`).

    Returns
    -------
    DataFrame
        1,384 patients by `id`: `time` in months, `status` (0 is censored, 1 progression to a
        plasma cell malignancy, 2 death before it) and 6 covariates, with missing values.

    Notes
    -----
    From the R package survival, under the LGPL (version 2 or later).
    Kyle et al. (2002), *New England Journal of Medicine* 346:564-569.

    Examples
    --------
    >>> load_mgus2()["status"].value_counts().sort_index().tolist()
    [409, 115, 860]
    """
    table = _read("mgus2")
    if check_flag("raw", raw):
        return table
    first_event = table["pstat"].where(table["pstat"] == 1, 2 * table["death"])
    table = table.assign(time=table["ptime"], status=first_event).set_index("id")
    return _outcome_first(table.drop(columns=["ptime", "pstat", "futime", "death"]))


def load_pbcseq(raw: bool = False) -> pd.DataFrame:
    """The Mayo Clinic trial in primary biliary cholangitis, with the values of every visit.

    Parameters
    ----------
    raw : bool
        Give R's table: a row for the visit on each `day`, with the patient's whole follow-up
        in `futime` and a `status` of 0 (censored), 1 (transplant) or 2 (death).

    Returns
    -------
    DataFrame
        1,945 intervals between the visits of 312 patients, by `id`, which repeats: `start` and
        `stop` in days, `status` (1 is death; a transplant censors) and 15 covariates as they
        were at `start`, with missing values.

    Notes
    -----
    From the R package survival, under the LGPL (version 2 or later).
    Murtaugh et al. (1994), *Hepatology* 20:126-134.

    Examples
    --------
    >>> pbcseq = load_pbcseq()
    >>> len(pbcseq), int(pbcseq["status"].sum())
    (1945, 140)
    """
    table = _read("pbcseq")
    if check_flag("raw", raw):
        return table
    next_visit = table.groupby("id")["day"].shift(-1)
    table = table.assign(
        stop=next_visit.fillna(table["futime"]).astype("int64"),
        status=next_visit.isna() & (table["status"] == 2),
    )
    return _outcome_first(
        table.set_index("id").rename(columns={"day": "start"}).drop(columns="futime")
    )


def load_rotterdam(raw: bool = False) -> pd.DataFrame:
    """Patients with primary breast cancer in the Rotterdam tumour bank.

    Parameters
    ----------
    raw : bool
        Give R's table, with a time and a status for recurrence (`rtime`, `recur`) and another
        pair for death (`dtime`, `death`).

    Returns
    -------
    DataFrame
        2,982 patients by `pid`: `time` in days, `status` (1 is recurrence or death, as in
        `load_gbsg`) and 10 baseline covariates.

    Notes
    -----
    From the R package survival, under the LGPL (version 2 or later).
    Royston and Altman (2013), *BMC Medical Research Methodology* 13:33.

    Examples
    --------
    >>> rotterdam = load_rotterdam()
    >>> len(rotterdam), int(rotterdam["status"].sum())
    (2982, 1713)
    """
    table = _read("rotterdam")
    if check_flag("raw", raw):
        return table
    table = table.set_index("pid").assign(
        time=lambda t: t["rtime"].where(t["recur"] == 1, t["dtime"]),
        status=lambda t: t["recur"] | t["death"],
    )
    return _outcome_first(table.drop(columns=["rtime", "recur", "dtime", "death"]))


def _read(name: str) -> pd.DataFrame:
    with files("arcsurv.datasets").joinpath("data", f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def _outcome_first(table: pd.DataFrame) -> pd.DataFrame:
    outcome = [name for name in ("start", "stop", "time", "status") if name in table]
    return table[[*outcome, *table.columns.drop(outcome)]].astype({"status": "int64"})

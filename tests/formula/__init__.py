from arcsurv.formula import frame_from_formula


def frame_of(right, data, **options):
    return frame_from_formula(f"Surv(time, status) ~ {right}", data, **options)

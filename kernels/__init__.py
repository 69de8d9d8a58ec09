"""numba and Cython kernels that operate on arrays and release the GIL."""

if __name__ == "kernels":
    # Python was started in the checkout, where this directory shadows the `kernels` package that Transformers imports.
    import sys
    from importlib import machinery, util
    from pathlib import Path

    _other_paths = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parents[1]]
    if (_shadowed_spec := machinery.PathFinder.find_spec(__name__, _other_paths)) and _shadowed_spec.loader:
        sys.modules[__name__] = util.module_from_spec(_shadowed_spec)
        _shadowed_spec.loader.exec_module(sys.modules[__name__])

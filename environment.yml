name: airstudy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  # notebooks
  - jupyterlab
  - papermill
  - nbconvert
  - ipykernel
  # data
  - numpy
  - pandas
  - xarray
  - pyarrow
  - pydantic
  - pyyaml
  - pooch
  # models and statistics
  - pytorch-cpu=2.10
  - tensorflow-cpu=2.19
  - scikit-learn
  - scipy
  - statsmodels
  - lightgbm
  - xgboost
  - shap
  - optuna
  - numba
  - joblib
  # pages and the command
  - matplotlib-base
  - seaborn
  - jinja2
  - typer
  - tqdm
  - psutil
  # checks
  - pytest
  - ruff
  - mypy
  - types-pyyaml

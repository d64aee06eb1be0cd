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
  - ipywidgets  # Optuna and SHAP warn in a notebook without it
  # data
  - numpy
  - pandas>=3
  - xarray
  - pyarrow
  - pydantic
  - pyyaml
  - pooch
  - charset-normalizer
  - python-dateutil
  - python-calamine
  - requests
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
  - cloudpickle
  - threadpoolctl
  # pages and the command
  - matplotlib-base
  - seaborn
  - jinja2
  - typer
  - tqdm
  - psutil
  - filelock
  # checks
  - pytest
  - pytest-xdist
  - openpyxl  # writes the tests' workbooks
  - ruff
  - mypy
  - pip:
      - chronos-forecasting>=2
      - latex2mathml
      - noto-cjk-sans-otc
      # peers, for the tests and 15_speed
      - EMD-signal==1.10.0
      - emd==0.8.1
      - esda==2.10.0
      - fast-vmdpy==0.1.0
      - PyKrige==1.7.3
      - pyts==0.14.1
      - vmdpy==0.2
      - vmdrs-py==0.3.0

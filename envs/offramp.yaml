# conda env create --file envs/offramp.yaml
# conda supplies Python and the programs that offramp calls. pip supplies the tested libraries.
name: offramp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - openssh
  - pip:
      - --requirement checkout.txt

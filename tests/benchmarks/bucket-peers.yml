# The peers of the bucket pieces. conda-forge has s5cmd, and a torch without CUDA.
channels: [conda-forge]
dependencies:
  - python=3.12
  - numpy=2.5.4
  - pip
  - pytorch-cpu=2.13.0
  - s5cmd=2.3.0
  - pip:
      - s3torchconnector[dcp]==1.5.0
      - tensorstore==0.1.86

PYTHON ?= python3
# PyTorch's CPU build is a tenth of the size of the default one. For CUDA: make install TORCH=torch
TORCH ?= torch==2.13.0 --find-links https://download.pytorch.org/whl/cpu/torch/ --retries 1
BIN := .venv/bin

.PHONY: demo install test lint bench
demo: .venv/installed
	$(BIN)/liver-node demo $(if $(STUDY),--study "$(STUDY)")

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m tests.benchmarks.stages $(if $(STUDY),--study "$(STUDY)") $(BENCH)

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# make build/models/ct-organs, and so on, rebuilds a shipped segmentation model from the public data in DATA.
DATA ?= ../shared/data
LITS := --source "LiTS (Bilic et al. 2023), with 3D-IRCADb-01 (Soler et al. 2010): CC BY-SA 4.0 as Task03 of the Medical Segmentation Decathlon, on whose terms we rely; the challenge's own release is reported as CC BY-NC-ND 4.0"
BTCV := --source "BTCV (Landman et al. 2015), doi:10.7303/syn3193805: terms unconfirmed"
CHAOS := --source "CHAOS (Kavur et al. 2021), doi:10.5281/zenodo.3431873: CC BY-NC-SA 4.0"
SEGMENTS := --source "Couinaud labels of Zhang et al. (MICCAI 2023): MIT"
VEINS := --source "Vein labels of Zhang et al. (MICCAI 2023): MIT; those of the IRCAD scans may derive from 3D-IRCADb-01 (CC BY-NC-ND 4.0)"
HCC := --source "HCC-TACE-Seg, doi:10.7937/TCIA.5FNA-0924: CC BY 4.0; its lesions are model-labelled"
SOURCES_ct-organs := $(LITS) $(BTCV) $(HCC)
SOURCES_ct-lesions := $(LITS) $(BTCV) $(HCC) $(VEINS)
SOURCES_couinaud := $(LITS) $(SEGMENTS)
SOURCES_mr-organs := $(CHAOS) $(BTCV)
SOURCES_mr-lesions := $(CHAOS) $(LITS) $(HCC)
TRAIN = $(BIN)/liver-node train $(1) build/cohorts/$(1)/*.csv $(SOURCES_$(1)) --terms "For non-commercial research only."

build/cohorts: | .venv/installed
	$(BIN)/python -m inference.training.public_cohort "$(DATA)" $@

build/models/%: | build/cohorts
	$(call TRAIN,$*) --out $@
	$(BIN)/liver-node evaluate $* build/cohorts/$*/*.csv --model $@ --report build/$*.html

# The CT lesion classifier learns from the real HCCs, and from lesions that are simulated in the public scans.
build/ct-lesion-type/cohort.csv: | .venv/installed
	$(BIN)/python -m inference.training.classifiers.public_livers "$(DATA)" build/livers.csv
	$(BIN)/liver-node example-cohort ct-lesion-type $(@D) --livers build/livers.csv --studies 4

build/models/ct-lesion-type: build/ct-lesion-type/cohort.csv
	$(BIN)/liver-node train ct-lesion-type $< --out $@ --relative --caution 2 \
		--epochs 24 --batch 32 --width 8 --pixels 32 --learning-rate 0.002 \
		$(HCC) $(LITS) --terms "For non-commercial research only."
	$(BIN)/liver-node evaluate ct-lesion-type $< --model $@ --report build/ct-lesion-type.html

#!/usr/bin/env bash
TP=2

python -m sglang.launch_server \
  --model-path Qwen/Qwen3-8B \
  --tp "$TP" \
  --speculative-algorithm NGRAM \
  --max-running-requests 64

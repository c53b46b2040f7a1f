apiVersion: v2
name: profd
description: Shows which lines of the Python programs on each node use CPU, wait or leak memory
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">= 1.30.0-0"

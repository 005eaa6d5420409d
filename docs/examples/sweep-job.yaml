# A sweep in eight shards. It needs an image of your own that has the binary, and a shared volume that has the scenario.
# A pod that is evicted resumes its shard. When the Job is complete: rebalance-sim sweep --merge /data/parts --out whole
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: sweep
          image: YOUR-IMAGE
          command: [sh, -c]
          args:
            - >-
              rebalance-sim sweep /data/orders.toml --vary count=4..24 --seeds 500
              --shard "$JOB_COMPLETION_INDEX/8" --out /data/parts
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: sweep-data } # ReadWriteMany

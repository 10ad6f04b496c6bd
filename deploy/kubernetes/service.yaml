apiVersion: v1
kind: Service
metadata: {name: remit}
spec:
  selector: {app.kubernetes.io/name: remit}
  ports:
    - {name: grpc, port: 7400, targetPort: grpc}
    - {name: https, port: 7401, targetPort: https}
    - {name: metrics, port: 7402, targetPort: metrics}

# What deploy/cluster-test runs beside the chart. It fills in the words between at signs.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: { name: postgres, labels: { app: postgres } }
    spec:
      terminationGracePeriodSeconds: 1
      imagePullSecrets: &pull [{ name: pull }]
      securityContext:
        runAsNonRoot: true
        runAsUser: @POSTGRES_UID@
        fsGroup: @POSTGRES_UID@
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: postgres
          image: "@POSTGRES_IMAGE@"
          imagePullPolicy: "@PULL_POLICY@"
          securityContext: &restricted { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          command:
            - sh
            - -ec
            - |
              initdb --no-sync --encoding UTF8 --username retake --pwfile /password/password /data/db
              echo 'hostssl all all all scram-sha-256' >/data/db/pg_hba.conf
              exec postgres -D /data/db -h '*' -k /data -l -c ssl_cert_file=/tls/tls.crt -c ssl_key_file=/tls/tls.key
          readinessProbe: { exec: { command: [pg_isready, -h, localhost] }, periodSeconds: 5, timeoutSeconds: 30 }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: password, mountPath: /password }
            - { name: tls, mountPath: /tls }
      volumes:
        - { name: data, emptyDir: {} }
        - { name: password, secret: { secretName: postgres } }
        - { name: tls, secret: { secretName: postgres-tls, defaultMode: 288 } }
  - apiVersion: v1
    kind: Service
    metadata: { name: postgres }
    spec: { selector: { app: postgres }, ports: [{ port: 5432 }] }

  # `project` is what the runs work on. `ledger` has a ref for each start of an agent, and one once the gate is open.
  - apiVersion: v1
    kind: Pod
    metadata: { name: git, labels: { app: git } }
    spec:
      terminationGracePeriodSeconds: 1
      imagePullSecrets: *pull
      securityContext: &user
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: git
          image: "@GIT_IMAGE@"
          imagePullPolicy: "@PULL_POLICY@"
          securityContext: *restricted
          env: [{ name: HOME, value: /git }]
          workingDir: /git
          command:
            - sh
            - -ec
            - |
              git init -q -b main seed
              git -C seed -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m Begin
              git clone -q --bare seed project
              git clone -q --bare seed ledger
              exec git daemon --base-path=/git --export-all --enable=receive-pack
          readinessProbe: { tcpSocket: { port: 9418 }, periodSeconds: 5, timeoutSeconds: 30 }
          volumeMounts: [{ name: git, mountPath: /git }]
      volumes: [{ name: git, emptyDir: {} }]
  - apiVersion: v1
    kind: Service
    metadata: { name: git }
    spec: { selector: { app: git }, ports: [{ port: 9418 }] }
  # If the client reaches git in spite of this, the cluster enforces no policy.
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: git }
    spec:
      podSelector: { matchLabels: { app: git } }
      ingress: [{ from: [{ podSelector: { matchLabels: { app.kubernetes.io/component: executor } } }] }]

  # A team's member, who comes in through the Service.
  - apiVersion: v1
    kind: Pod
    metadata: { name: client }
    spec:
      terminationGracePeriodSeconds: 1
      imagePullSecrets: *pull
      securityContext: *user
      containers:
        - name: client
          image: "@IMAGE@"
          imagePullPolicy: "@PULL_POLICY@"
          securityContext: *restricted
          command: [sleep, infinity]
          env:
            - { name: RETAKE_SERVER, value: "https://retake-scheduler.@NAMESPACE@.svc:7233" }
            - { name: RETAKE_TOKEN, valueFrom: { secretKeyRef: { name: member, key: token } } }
            - { name: RETAKE_TLS_CA, value: /tls/ca.crt }
            - { name: RETAKE_TLS_CERT, value: /tls/tls.crt }
            - { name: RETAKE_TLS_KEY, value: /tls/tls.key }
          volumeMounts: [{ name: tls, mountPath: /tls }]
      volumes: [{ name: tls, secret: { secretName: client-tls } }]

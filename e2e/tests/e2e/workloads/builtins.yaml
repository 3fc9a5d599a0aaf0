apiVersion: v1
kind: Namespace
metadata: {name: ordinary}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ordinary}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ordinary}
data: {text: one}
---
apiVersion: v1
kind: Secret
metadata: {name: ordinary}
stringData: {password: one}
---
apiVersion: v1
kind: Service
metadata: {name: ordinary}
spec: {selector: {app: deployment}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Pod
metadata: {name: ordinary}
spec:
  serviceAccountName: ordinary
  containers: [{name: web, image: "web.test/web:1", resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: ordinary}
template: {spec: {containers: [{name: web, image: "web.test/web:1"}]}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: ordinary}
spec:
  template:
    metadata: {labels: {app: controller}}
    spec: {containers: [{name: web, image: "web.test/web:1"}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: ordinary}
spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 10Gi}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: ordinary}
spec: {hard: {count/widgets.ordinary.test: "10"}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: ordinary}
spec:
  storageClassName: ordinary
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: ordinary, volumeHandle: one}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: ordinary}
spec: {storageClassName: ordinary, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Node
metadata: {name: ordinary}
spec: {unschedulable: true}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ordinary}
spec:
  selector: {matchLabels: {app: deployment}}
  template:
    metadata: {labels: {app: deployment}}
    spec: {containers: [{name: web, image: "web.test/web:1"}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: ordinary}
spec:
  selector: {matchLabels: {app: replicas}}
  template:
    metadata: {labels: {app: replicas}}
    spec: {containers: [{name: web, image: "web.test/web:1"}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: ordinary}
spec:
  selector: {matchLabels: {app: daemon}}
  template:
    metadata: {labels: {app: daemon}}
    spec: {containers: [{name: web, image: "web.test/web:1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ordinary}
spec:
  selector: {matchLabels: {app: stateful}}
  template:
    metadata: {labels: {app: stateful}}
    spec: {containers: [{name: web, image: "web.test/web:1"}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: ordinary}
revision: 1
data: {text: one}
---
apiVersion: batch/v1
kind: Job
metadata: {name: ordinary}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: task, image: "task.test/task:1"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: ordinary}
spec:
  schedule: 0 0 29 2 *
  jobTemplate:
    spec:
      template:
        spec: {restartPolicy: Never, containers: [{name: task, image: "task.test/task:1"}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: ordinary}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ordinary}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ordinary}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: deployment}}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: ordinary}
spec: {controller: ordinary.test/ingress}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ordinary}
spec: {ingressClassName: ordinary, defaultBackend: {service: {name: ordinary, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ordinary}
spec: {podSelector: {}, ingress: [{}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: ordinary}
addressType: FQDN
endpoints: [{addresses: [web.ordinary.test]}]
ports: [{port: 80}]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: ordinary}
spec: {holderIdentity: one, renewTime: "2020-01-01T00:00:00.123456Z"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ordinary}
rules: [{apiGroups: [ordinary.test], resources: [widgets], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ordinary}
rules: [{apiGroups: [ordinary.test], resources: [widgets], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ordinary}
roleRef: {kind: Role, name: ordinary}
subjects: [{kind: ServiceAccount, namespace: ordinary, name: ordinary}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ordinary}
roleRef: {kind: ClusterRole, name: ordinary}
subjects: [{kind: ServiceAccount, namespace: ordinary, name: ordinary}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: ordinary}
value: 10
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: ordinary}
handler: ordinary
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: ordinary}
provisioner: kubernetes.io/no-provisioner
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: ordinary}
spec: {attachRequired: false}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: ordinary}
storageClassName: ordinary
capacity: 10Gi
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: ordinary}
driverName: ordinary
parameters: {speed: high}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: ordinary}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: ordinary}
spec: {devices: {requests: [{name: one, exactly: {deviceClassName: ordinary}}]}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: ordinary}
spec:
  spec: {devices: {requests: [{name: one, exactly: {deviceClassName: ordinary}}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: ordinary}
webhooks:
- name: ordinary.weir.test
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: ordinary, name: ordinary}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: ordinary}
webhooks:
- name: ordinary.weir.test
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: ordinary, name: ordinary}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ordinary}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [ordinary.test], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]
  validations: [{expression: "true"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: ordinary}
spec: {policyName: ordinary, validationActions: [Warn]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: ordinary}
spec: {type: Limited, limited: {nominalConcurrencyShares: 1, limitResponse: {type: Reject}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: ordinary}
spec: {priorityLevelConfiguration: {name: ordinary}}

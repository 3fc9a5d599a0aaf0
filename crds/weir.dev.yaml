apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: memberclusters.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: MemberCluster
    plural: memberclusters
    singular: membercluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.roles
      name: Roles
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A cluster that Weir reads sources from, or writes copies to.
        properties:
          spec:
            description: How to reach the cluster, and what Weir does there.
            properties:
              context:
                description: "The kubeconfig's context to use. Default: its current context, or its only one."
                nullable: true
                type: string
              onRemoval:
                default: Keep
                description: >-
                  What becomes of the copies on the cluster, and of those from it, when it is
                  removed.
                enum:
                - Keep
                - Delete
                type: string
              replaces:
                description: >-
                  The identity that this cluster succeeds, as after a restore. The copies from it
                  are taken over.
                nullable: true
                type: string
              roles:
                description: "`Upstream`: sources are read here. `Downstream`: copies are written here. Or both."
                items:
                  enum:
                  - Upstream
                  - Downstream
                  type: string
                maxItems: 2
                minItems: 1
                type: array
              secretRef:
                description: The Secret on the hub that holds the kubeconfig.
                nullable: true
                properties:
                  key:
                    description: |-
                      The key of the kubeconfig. Default: the first of `kubeconfig`, `value`, `config`,
                      `Config` and `admin.conf` that is present.
                    nullable: true
                    type: string
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: The Secret's namespace.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - name
                - namespace
                type: object
              server:
                description: An https URL that replaces the kubeconfig's server.
                nullable: true
                type: string
              suspend:
                default: false
                description: >-
                  While true, Weir writes nothing to the cluster, and the copies from it stay as
                  they are.
                type: boolean
              taints:
                description: They keep the Mirrors that do not tolerate them off this edge.
                items:
                  description: Keeps the Mirrors that do not tolerate it off an edge.
                  properties:
                    effect:
                      description: "`NoSchedule` keeps further namespaces off. `NoExecute` also moves those that are there."
                      enum:
                      - NoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: Its name, such as `maintenance`.
                      maxLength: 317
                      minLength: 1
                      type: string
                    value:
                      description: A toleration may ask for this value.
                      maxLength: 63
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 64
                type: array
            required:
            - roles
            type: object
          status:
            description: What Weir knows of the cluster.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready` is true while Weir can work with the cluster."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              credentialsExpireAt:
                description: When the token or the client certificate ends, if it says.
                format: date-time
                nullable: true
                type: string
              id:
                description: The UID of the cluster's `kube-system`, pinned at first contact.
                nullable: true
                type: string
              version:
                description: The Kubernetes version.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: MemberCluster
        type: object
        x-kubernetes-validations:
        - message: "the name must be a DNS label: no dots, and at most 63 characters"
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
        - message: spec.secretRef is required, except on the member named hub, which takes none
          rule: (self.metadata.name == 'hub') != has(self.spec.secretRef)
        - message: the hub always has the role Upstream
          rule: self.metadata.name != 'hub' || 'Upstream' in self.spec.roles
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mirrors.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: Mirror
    plural: mirrors
    singular: mirror
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.sources
      name: Sources
      type: integer
    - jsonPath: .status.copies
      name: Copies
      type: integer
    - jsonPath: .status.synced
      name: Synced
      type: integer
    - jsonPath: .status.failed
      name: Failed
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Keeps copies of upstream objects on edges, and brings their status back.
        properties:
          spec:
            description: What to copy, from where and to where.
            properties:
              allowPrivileged:
                default: false
                description: Lets upstreams other than the hub send cluster-scoped and RBAC kinds.
                type: boolean
              deletion:
                default:
                  delay: 0s
                  limit: 100
                  policy: Background
                description: What becomes of copies that are no longer wanted.
                properties:
                  delay:
                    default: 0s
                    description: >-
                      How long they stay, such as `90s` or `1h30m`. A source that comes back
                      meanwhile keeps them.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(h|m|s|ms))+$
                    type: string
                  limit:
                    default: 100
                    description: |-
                      More inferred deletions than this, within a minute, are held until they are approved. Those of sources that
                      Weir saw deleted or unlabelled are not inferred.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  limitPercent:
                    description: They are also held if they are more than this share of the copies on one edge.
                    format: uint32
                    maximum: 100.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  policy:
                    default: Background
                    description: |-
                      `Background` deletes them. `Foreground` also holds a source by a finalizer until they are
                      gone. `Keep` takes Weir's marks off them.
                    enum:
                    - Background
                    - Foreground
                    - Keep
                    type: string
                type: object
              dependencies:
                description: Also copies what the sources name.
                nullable: true
                properties:
                  except:
                    description: Those that are not, because the edges have their own.
                    items:
                      description: Dependencies that are not followed.
                      properties:
                        kind:
                          description: Their kind.
                          enum:
                          - ConfigMap
                          - Secret
                          - ServiceAccount
                          - PersistentVolumeClaim
                          - Service
                          type: string
                        name:
                          description: "The name of one. Default: all of the kind."
                          nullable: true
                          type: string
                      required:
                      - kind
                      type: object
                    maxItems: 100
                    type: array
                  follow:
                    default: false
                    description: Whether those objects are copied too.
                    type: boolean
                type: object
              drift:
                default: Repair
                description: What to do when one of Weir's fields is changed on an edge.
                enum:
                - Repair
                - Report
                type: string
              existing:
                default: Refuse
                description: |-
                  What to do about an object that has a copy's name. `AdoptIfEqual` makes it the copy only
                  if no value would change.
                enum:
                - Refuse
                - AdoptIfEqual
                - Adopt
                type: string
              from:
                default:
                  clusters:
                    names:
                    - hub
                  namespaces: {}
                description: Where the sources are.
                properties:
                  clusters:
                    default:
                      names:
                      - hub
                    description: "Selects among the clusters with the role `Upstream`. Default: the hub."
                    properties:
                      matchExpressions:
                        description: Requirements on labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label must relate to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: At least one for `In` and `NotIn`; none for the other operators.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must be present with these values.
                        type: object
                      names:
                        description: Selects only these names.
                        items:
                          type: string
                        minItems: 1
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-map-type: atomic
                  namespaces:
                    default: {}
                    description: |-
                      Selects namespaces there. `kube-system`, `kube-public`, `kube-node-lease` and Weir's own
                      namespace match only by name. Default: all others.
                    properties:
                      matchExpressions:
                        description: Requirements on labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label must relate to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: At least one for `In` and `NotIn`; none for the other operators.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must be present with these values.
                        type: object
                      names:
                        description: Selects only these names.
                        items:
                          type: string
                        minItems: 1
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              immutable:
                default: Report
                description: |-
                  What to do when an immutable field differs. `Recreate` deletes the copy and makes it anew,
                  unless it is a claim, a volume, a Namespace or a CRD.
                enum:
                - Report
                - Recreate
                type: string
              objectLimit:
                default: 100000
                description: While one upstream has more sources than this, none of them gets a new copy.
                format: uint32
                minimum: 0.0
                type: integer
              overrides:
                description: How the copies differ from their sources on some edges, in order.
                items:
                  description: |-
                    Changes copies: by `merge`, then by `jsonPatch`, then by `images`. In their values,
                    `${cluster.name}` and `${cluster.labels['KEY']}` are filled in.
                  properties:
                    clusters:
                      default: {}
                      description: "The edges that it is for. Default: all."
                      properties:
                        matchExpressions:
                          description: Requirements on labels.
                          items:
                            description: A requirement on one label.
                            properties:
                              key:
                                description: The label's key.
                                type: string
                              operator:
                                description: How the label must relate to the values.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: At least one for `In` and `NotIn`; none for the other operators.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must be present with these values.
                          type: object
                        names:
                          description: Selects only these names.
                          items:
                            type: string
                          minItems: 1
                          nullable: true
                          type: array
                      type: object
                      x-kubernetes-map-type: atomic
                    images:
                      description: Each container's image is changed by the first entry that matches it.
                      items:
                        description: Replaces the start of an image's name.
                        properties:
                          from:
                            description: A registry, a repository or a whole image, as the source spells it.
                            minLength: 1
                            type: string
                          to:
                            description: What takes its place.
                            type: string
                        required:
                        - from
                        - to
                        type: object
                      maxItems: 100
                      type: array
                    jsonPatch:
                      description: Operations of RFC 6902.
                      items:
                        description: One operation of a JSON patch.
                        properties:
                          from:
                            description: For `move` and `copy`.
                            nullable: true
                            type: string
                          op:
                            description: What it does.
                            enum:
                            - add
                            - remove
                            - replace
                            - move
                            - copy
                            - test
                            type: string
                          path:
                            description: A JSON pointer, such as `/spec/replicas`.
                            type: string
                          value:
                            description: For `add`, `replace` and `test`.
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - op
                        - path
                        type: object
                      maxItems: 100
                      type: array
                    merge:
                      description: Is merged into the copy. Lists such as `containers` merge by their keys.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    target:
                      description: "The objects that it is for. Default: all."
                      nullable: true
                      properties:
                        kind:
                          description: The kind, as `Deployment` or `Deployment.apps`.
                          nullable: true
                          type: string
                        name:
                          description: The source's name.
                          nullable: true
                          type: string
                      type: object
                  type: object
                maxItems: 100
                type: array
              resources:
                description: The objects to copy. One that matches any entry is a source.
                items:
                  description: Objects of one kind.
                  properties:
                    apiVersion:
                      description: The group and version, such as `apps/v1`.
                      maxLength: 317
                      minLength: 1
                      type: string
                    kind:
                      description: The kind, such as `Deployment`.
                      maxLength: 63
                      minLength: 1
                      type: string
                    names:
                      description: Selects only objects with these names.
                      items:
                        type: string
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    selector:
                      description: Selects only objects with these labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Requirements on labels.
                          items:
                            description: A requirement on one label.
                            properties:
                              key:
                                description: The label's key.
                                type: string
                              operator:
                                description: How the label must relate to the values.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: At least one for `In` and `NotIn`; none for the other operators.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must be present with these values.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  required:
                  - apiVersion
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: Secrets need a selector or names
                    rule: >-
                      self.apiVersion != 'v1' || self.kind != 'Secret' || has(self.selector) ||
                      has(self.names)
                maxItems: 100
                minItems: 1
                type: array
              rollout:
                description: "Takes each change to the edges in stages. Default: to all at once."
                nullable: true
                properties:
                  stages:
                    description: In order. An edge is in the first that selects it.
                    items:
                      description: Edges that get a change together.
                      properties:
                        approval:
                          default: Automatic
                          description: With `Manual`, it starts only once it is approved in the `MirrorRollout`.
                          enum:
                          - Automatic
                          - Manual
                          type: string
                        clusters:
                          description: Selects its edges. `{}` is all that no earlier stage has.
                          properties:
                            matchExpressions:
                              description: Requirements on labels.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    type: string
                                  operator:
                                    description: How the label must relate to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: At least one for `In` and `NotIn`; none for the other operators.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must be present with these values.
                              type: object
                            names:
                              description: Selects only these names.
                              items:
                                type: string
                              minItems: 1
                              nullable: true
                              type: array
                          type: object
                          x-kubernetes-map-type: atomic
                        maxConcurrent:
                          description: "How many of its edges are changed at once. Default: all."
                          format: uint32
                          minimum: 1.0
                          nullable: true
                          type: integer
                        maxUnavailable:
                          default: 0
                          description: >-
                            How many of its edges may be unreachable, or unhealthy past the timeout,
                            without failing it.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        name:
                          description: A DNS label.
                          maxLength: 63
                          minLength: 1
                          type: string
                        soak:
                          description: How long it must stay healthy before the next one starts.
                          maxLength: 32
                          nullable: true
                          pattern: ^([0-9]{1,5}(h|m|s|ms))+$
                          type: string
                      required:
                      - clusters
                      - name
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                  timeout:
                    default: 10m
                    description: How long an edge may take to turn healthy.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(h|m|s|ms))+$
                    type: string
                required:
                - stages
                type: object
              status:
                default: Auto
                description: |-
                  Whether the copies' status is written to their source. `Auto` is `Merge`, unless a
                  controller in the source's cluster writes that status.
                enum:
                - Auto
                - Merge
                - None
                type: string
              suspend:
                default: false
                description: While true, the Mirror writes and deletes nothing.
                type: boolean
              to:
                description: Where the copies go.
                properties:
                  clusters:
                    description: Selects among the clusters with the role `Downstream`. `{}` is all of them.
                    properties:
                      matchExpressions:
                        description: Requirements on labels.
                        items:
                          description: A requirement on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label must relate to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: At least one for `In` and `NotIn`; none for the other operators.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must be present with these values.
                        type: object
                      names:
                        description: Selects only these names.
                        items:
                          type: string
                        minItems: 1
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-map-type: atomic
                  count:
                    description: "How many of the selected edges get each upstream namespace. Default: all."
                    format: uint32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  failoverAfter:
                    description: "With `count` or `Divide`, an edge that is unreachable for this long is replaced. Default: never."
                    maxLength: 32
                    nullable: true
                    pattern: ^([0-9]{1,5}(h|m|s|ms))+$
                    type: string
                  namespaces:
                    default: {}
                    description: The namespaces of the copies.
                    properties:
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels for the namespaces that Weir creates.
                        type: object
                      mode:
                        description: |-
                          `Same` keeps the namespace's name. `Isolated` gives each upstream namespace one of its
                          own. `Selected` puts a copy in each namespace that `selector` matches, and is for sources on
                          the hub. Default: `Same` from the hub, `Isolated` from any other cluster.
                        enum:
                        - Same
                        - Isolated
                        - Selected
                        - null
                        nullable: true
                        type: string
                      selector:
                        description: "With `Selected`, selects namespaces on each edge. Default: all but the system's."
                        nullable: true
                        properties:
                          matchExpressions:
                            description: Requirements on labels.
                            items:
                              description: A requirement on one label.
                              properties:
                                key:
                                  description: The label's key.
                                  type: string
                                operator:
                                  description: How the label must relate to the values.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: At least one for `In` and `NotIn`; none for the other operators.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: Labels that must be present with these values.
                            type: object
                          names:
                            description: Selects only these names.
                            items:
                              type: string
                            minItems: 1
                            nullable: true
                            type: array
                        type: object
                        x-kubernetes-map-type: atomic
                    type: object
                    x-kubernetes-validations:
                    - message: a selector needs the mode Selected
                      rule: "!has(self.selector) || (has(self.mode) && self.mode == 'Selected')"
                  replicas:
                    description: "`Duplicate`, the default, gives each copy its source's replicas. `Divide` shares them out."
                    enum:
                    - Duplicate
                    - Divide
                    - null
                    nullable: true
                    type: string
                  spreadBy:
                    description: |-
                      Keys of the edges' labels. With `count`, the choice is as even over their values as it can
                      be. The first key counts most.
                    items:
                      type: string
                    maxItems: 8
                    type: array
                  tolerations:
                    description: The edges' taints that do not matter.
                    items:
                      description: Matches taints, as a Pod's does.
                      properties:
                        effect:
                          description: "The taint's effect. Default: both."
                          enum:
                          - NoSchedule
                          - NoExecute
                          - null
                          nullable: true
                          type: string
                        key:
                          description: >-
                            The taint's key. Without one, the operator must be `Exists`, and every key
                            matches.
                          type: string
                        operator:
                          default: Equal
                          description: "`Equal` compares the value. `Exists` matches any."
                          enum:
                          - Equal
                          - Exists
                          type: string
                        value:
                          description: The taint's value, for `Equal`.
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                  weights:
                    description: >-
                      For `Divide`. An edge has the weight of the first entry that selects it, or
                      else 1.
                    items:
                      description: The weight of some edges.
                      properties:
                        clusters:
                          description: Selects the edges.
                          properties:
                            matchExpressions:
                              description: Requirements on labels.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    type: string
                                  operator:
                                    description: How the label must relate to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: At least one for `In` and `NotIn`; none for the other operators.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must be present with these values.
                              type: object
                            names:
                              description: Selects only these names.
                              items:
                                type: string
                              minItems: 1
                              nullable: true
                              type: array
                          type: object
                          x-kubernetes-map-type: atomic
                        weight:
                          description: The weight of each.
                          format: uint32
                          maximum: 1000000.0
                          minimum: 0.0
                          type: integer
                      required:
                      - clusters
                      - weight
                      type: object
                    maxItems: 100
                    type: array
                required:
                - clusters
                type: object
            required:
            - resources
            - to
            type: object
          status:
            description: How far the copies are.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready` is true when every copy is as it should be."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              copies:
                default: 0
                description: The copies that there should be.
                format: uint32
                minimum: 0.0
                type: integer
              failed:
                default: 0
                description: The copies that a problem holds up.
                format: uint32
                minimum: 0.0
                type: integer
              footprint:
                default:
                  clusters: []
                  kinds: []
                description: Where it may have copies, noted before it writes any.
                properties:
                  clusters:
                    default: []
                    description: The edges.
                    items:
                      type: string
                    type: array
                  kinds:
                    default: []
                    description: The kinds, as `Kind.group`.
                    items:
                      type: string
                    type: array
                  upstreams:
                    description: The upstreams whose sources may carry a finalizer.
                    items:
                      type: string
                    type: array
                type: object
              heldDeletions:
                default:
                  count: 0
                  token: ""
                description: The deletions that the breaker holds.
                properties:
                  count:
                    default: 0
                    description: How many copies would go.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  generation:
                    description: >-
                      The generation at which the breaker tripped. It stays for as long as that may
                      still matter.
                    format: int64
                    nullable: true
                    type: integer
                  groups:
                    description: The 20 largest groups of them.
                    items:
                      description: The held deletions of one kind on one edge.
                      properties:
                        cluster:
                          description: The edge.
                          type: string
                        count:
                          description: How many there are.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        examples:
                          description: The first three, as `namespace/name`.
                          items:
                            type: string
                          type: array
                        kind:
                          description: The kind, as `Kind.group`.
                          type: string
                      required:
                      - cluster
                      - count
                      - examples
                      - kind
                      type: object
                    type: array
                  token:
                    default: ""
                    description: >-
                      Names this very set. The annotation `weir.dev/approve-deletions` with it
                      releases them.
                    type: string
                type: object
              problems:
                default: []
                description: The first 20 problems.
                items:
                  description: Something that keeps copies from being as they should be.
                  properties:
                    cluster:
                      description: The cluster in which the problem is.
                      type: string
                    message:
                      description: The cause.
                      type: string
                    namespace:
                      description: The namespace in that cluster.
                      type: string
                    reason:
                      description: One word for the cause.
                      type: string
                    source:
                      description: >-
                        The source as `upstream/Kind/namespace/name`. Absent if a whole cluster or kind
                        is affected.
                      type: string
                  required:
                  - cluster
                  - message
                  - reason
                  type: object
                type: array
              sources:
                default: 0
                description: The objects that it selects.
                format: uint32
                minimum: 0.0
                type: integer
              synced:
                default: 0
                description: The copies that are as they should be.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: Mirror
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mirrorrollouts.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: MirrorRollout
    plural: mirrorrollouts
    singular: mirrorrollout
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.revision
      name: Revision
      type: string
    - jsonPath: .status.stage
      name: Stage
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.updated
      name: Updated
      type: integer
    - jsonPath: .status.edges
      name: Edges
      type: integer
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          How far the latest change of one upstream namespace has come through a Mirror's
          stages, or that of an AddOn through its own.
        properties:
          spec:
            description: All that people write. Weir makes the object.
            properties:
              approved:
                description: >-
                  Lets one stage start with one revision. Written anew after that stage has
                  failed, it tries it again.
                nullable: true
                properties:
                  revision:
                    description: As in `status.revision`.
                    type: string
                  stage:
                    description: The stage's name.
                    type: string
                required:
                - revision
                - stage
                type: object
            type: object
          status:
            description: Where the rollout stands.
            nullable: true
            properties:
              addOn:
                description: The `AddOn`, if it is one's. That has no upstream and no namespace.
                type: string
              edges:
                default: 0
                description: The edges that are to get it.
                format: uint32
                minimum: 0.0
                type: integer
              message:
                default: ""
                description: What it waits for.
                type: string
              mirror:
                default: ""
                description: The Mirror. Empty for an add-on's.
                type: string
              namespace:
                default: ""
                description: The sources' namespace. Empty for the cluster-scoped ones.
                type: string
              observedGeneration:
                default: 0
                description: The generation of `spec` that Weir has seen.
                format: int64
                type: integer
              phase:
                default: Progressing
                description: What that stage is doing.
                enum:
                - AwaitingApproval
                - Progressing
                - Soaking
                - Failed
                - Complete
                type: string
              revision:
                default: ""
                description: Names the sources' contents and the Mirror's overrides.
                type: string
              since:
                description: When the phase began.
                format: date-time
                nullable: true
                type: string
              skipped:
                description: The stages that had no edge when their turn came.
                items:
                  type: string
                type: array
              stableRevision:
                default: ""
                description: The last revision that passed all stages. A return to it skips them.
                type: string
              stage:
                default: ""
                description: The stage that it is at. Empty once it is complete.
                type: string
              started:
                additionalProperties:
                  description: >-
                    Time is a wrapper around time.Time which supports correct marshaling to YAML
                    and JSON.  Wrappers are provided for many of the factory methods that the time
                    package offers.
                  format: date-time
                  type: string
                description: In a stage with `maxConcurrent`, the edges whose turn has come, and when.
                type: object
              updated:
                default: 0
                description: The edges that have the revision, and are healthy.
                format: uint32
                minimum: 0.0
                type: integer
              upstream:
                default: ""
                description: The sources' cluster.
                type: string
            type: object
        required:
        - spec
        title: MirrorRollout
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: edgeclasses.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: EdgeClass
    plural: edgeclasses
    singular: edgeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.domain
      name: Domain
      type: string
    - jsonPath: .status.sources
      name: Gateways
      type: integer
    - jsonPath: .status.failed
      name: Failed
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Offers a GatewayClass to upstreams, and serves their Gateways and HTTPProxies
          from edges.
        properties:
          spec:
            description: Who may use the edges' proxies, and how.
            properties:
              addresses:
                description: >-
                  Anycast addresses. They go into DNS in place of the edges' own, and into
                  Gateways' status.
                items:
                  type: string
                maxItems: 12
                type: array
              backends:
                default:
                  clusterDomain: cluster.local
                description: Where backends may be.
                properties:
                  allow:
                    description: Loopback, link-local and private ranges that are opened again, as CIDRs.
                    items:
                      type: string
                    type: array
                  allowDomains:
                    description: Private domains, such as `corp.internal`, whose names are opened.
                    items:
                      type: string
                    type: array
                  clusterDomain:
                    default: cluster.local
                    description: The edges' own cluster domain. Nothing opens its names.
                    type: string
                type: object
              certificates:
                default: {}
                description: Where certificates come from.
                properties:
                  acme:
                    description: Weir orders them itself. Setting this accepts the CA's terms of service.
                    nullable: true
                    properties:
                      caBundle:
                        description: "The roots that the server's own certificate is checked by, as base64 of PEM. Default: the system's."
                        type: string
                      directory:
                        description: The https URL of its directory.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      email:
                        description: Where the CA can reach you.
                        maxLength: 254
                        type: string
                      externalAccountBinding:
                        description: For a CA that ties accounts to its customers.
                        nullable: true
                        properties:
                          keyID:
                            description: The key's identifier.
                            maxLength: 256
                            minLength: 1
                            type: string
                          keySecretRef:
                            description: The key, in base64url.
                            properties:
                              key:
                                description: The value's key.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The Secret's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        required:
                        - keyID
                        - keySecretRef
                        type: object
                      renewBefore:
                        description: "How long before its end a certificate is renewed, such as `720h`. Default: a third of its lifetime."
                        maxLength: 32
                        type: string
                    required:
                    - directory
                    type: object
                  certManager:
                    description: "In place of `acme`: cert-manager on the hub orders them."
                    nullable: true
                    properties:
                      issuerRef:
                        description: Its issuer, which may use DNS-01.
                        properties:
                          group:
                            default: cert-manager.io
                            description: Its API group.
                            type: string
                          kind:
                            default: Issuer
                            description: Its kind.
                            type: string
                          name:
                            description: Its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - issuerRef
                    type: object
                  defaultSecretRef:
                    description: A TLS Secret in Weir's namespace that covers `*.<domain>`.
                    nullable: true
                    properties:
                      name:
                        description: Its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  solver:
                    description: Where the edges send a CA's HTTP-01 requests. Envoy Gateway needs none.
                    nullable: true
                    properties:
                      address:
                        description: "`host:port`, which leads to `--solver-listen` of any replica."
                        maxLength: 260
                        minLength: 1
                        type: string
                    required:
                    - address
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              deletion:
                default:
                  limit: 100
                description: The deletion breaker.
                properties:
                  limit:
                    default: 100
                    description: >-
                      More than this many, within a minute, are held. What a tenant is seen to remove
                      is not inferred.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  limitPercent:
                    description: They are also held if they are more than this share of the copies on one edge.
                    format: uint32
                    maximum: 100.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              dialect:
                default: Standard
                description: Which proxy the edges run, for what Gateway API cannot say.
                enum:
                - Standard
                - Traefik
                - EnvoyGateway
                type: string
              dns:
                description: >-
                  Where the `DNSEndpoint`s go. Once it is set, a hub without their CRD is a
                  problem.
                nullable: true
                properties:
                  namespace:
                    description: "A namespace on the hub. Default: Weir's own."
                    nullable: true
                    type: string
                  ttl:
                    default: 60
                    description: In seconds.
                    format: uint32
                    minimum: 1.0
                    type: integer
                type: object
              domain:
                description: Each Gateway and `HTTPProxy` gets a name under it.
                maxLength: 200
                minLength: 1
                type: string
              edges:
                default: {}
                description: Selects among the clusters with the role `Downstream`. `{}` is all of them.
                properties:
                  matchExpressions:
                    description: Requirements on labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label must relate to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for `In` and `NotIn`; none for the other operators.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with these values.
                    type: object
                  names:
                    description: Selects only these names.
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                type: object
                x-kubernetes-map-type: atomic
              firewall:
                default:
                  image: ghcr.io/corazawaf/coraza-proxy-wasm:0.6.0
                  plugin: coraza
                description: Where the edges' proxies find Coraza, for a `TrafficProtectionPolicy`.
                properties:
                  image:
                    default: ghcr.io/corazawaf/coraza-proxy-wasm:0.6.0
                    description: "For Envoy Gateway: the image of coraza-proxy-wasm."
                    maxLength: 512
                    minLength: 1
                    type: string
                  plugin:
                    default: coraza
                    description: "For Traefik: the name of Coraza's plugin in its static configuration."
                    maxLength: 63
                    minLength: 1
                    type: string
                type: object
              gatewayClassName:
                description: The `GatewayClass` on the edges.
                maxLength: 253
                minLength: 1
                type: string
              hostnames:
                default: Verified
                description: |-
                  `Trusted` gives a hostname to the first upstream that asks. `Verified` serves only those
                  that the upstream has proved, or has been granted.
                enum:
                - Verified
                - Trusted
                type: string
              limits:
                default:
                  firewalls: 10
                  gateways: 1000
                  hostnames: 100
                  ordersPerDay: 20
                  policies:
                    authorizationRules: 20
                    bufferBytes: 524288
                    inlineBytes: 1024
                    timeout: 1h
                  routes: 10000
                description: What each upstream may have.
                properties:
                  firewalls:
                    default: 10
                    description: |-
                      `TrafficProtectionPolicy` objects that are not `Disabled`. Each costs the proxies much memory.
                      Those that enforce go first, and then the oldest.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  gateways:
                    default: 1000
                    description: Gateways and `HTTPProxy` objects together.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  hostnames:
                    default: 100
                    description: Hostnames of its own, those in its certificates included.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  ordersPerDay:
                    default: 20
                    description: Orders at the ACME server within a day. Renewals do not count.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  policies:
                    default:
                      authorizationRules: 20
                      bufferBytes: 524288
                      inlineBytes: 1024
                      timeout: 1h
                    description: What Envoy Gateway's policies may say.
                    properties:
                      allow:
                        description: The features, closed by default, that are opened.
                        items:
                          enum:
                          - ExtAuth
                          - FaultInjection
                          - GlobalRateLimit
                          - Retry
                          - ActiveHealthCheck
                          type: string
                        type: array
                      authorizationRules:
                        default: 20
                        description: The most authorization rules in one policy.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      bufferBytes:
                        default: 524288
                        description: The largest buffer.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      inlineBytes:
                        default: 1024
                        description: The largest body of a direct response.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      timeout:
                        default: 1h
                        description: The longest timeout, such as `90s` or `1h30m`.
                        maxLength: 32
                        pattern: ^([0-9]{1,5}(h|m|s|ms))+$
                        type: string
                    type: object
                  routes:
                    default: 10000
                    description: Routes of all kinds together. The oldest are served.
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
              ports:
                default:
                - port: 80
                  protocol: HTTP
                - port: 443
                  protocol: HTTPS
                - port: 443
                  protocol: TLS
                description: The ports and protocols that listeners may have.
                items:
                  description: A port that the edges' proxies listen on.
                  properties:
                    port:
                      description: Its number.
                      format: uint16
                      maximum: 65535.0
                      minimum: 1.0
                      type: integer
                    protocol:
                      description: What is spoken there.
                      enum:
                      - HTTP
                      - HTTPS
                      - TLS
                      type: string
                  required:
                  - port
                  - protocol
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              suspend:
                default: false
                description: While true, the class writes and deletes nothing.
                type: boolean
              upstreams:
                default: {}
                description: >-
                  Selects who may use it, among the clusters with the role `Upstream`. `{}` is
                  all of them.
                properties:
                  matchExpressions:
                    description: Requirements on labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label must relate to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for `In` and `NotIn`; none for the other operators.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with these values.
                    type: object
                  names:
                    description: Selects only these names.
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                type: object
                x-kubernetes-map-type: atomic
            required:
            - domain
            - gatewayClassName
            type: object
          status:
            description: How far the copies are.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready` is true when every copy is as it should be."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              copies:
                default: 0
                description: The copies that there should be.
                format: uint32
                minimum: 0.0
                type: integer
              failed:
                default: 0
                description: The copies that a problem holds up.
                format: uint32
                minimum: 0.0
                type: integer
              footprint:
                default:
                  clusters: []
                  kinds: []
                description: Where it may have copies, noted before it writes any.
                properties:
                  clusters:
                    default: []
                    description: The edges.
                    items:
                      type: string
                    type: array
                  kinds:
                    default: []
                    description: The kinds, as `Kind.group`.
                    items:
                      type: string
                    type: array
                  upstreams:
                    description: The upstreams whose sources may carry a finalizer.
                    items:
                      type: string
                    type: array
                type: object
              heldDeletions:
                default:
                  count: 0
                  token: ""
                description: The deletions that the breaker holds.
                properties:
                  count:
                    default: 0
                    description: How many copies would go.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  generation:
                    description: >-
                      The generation at which the breaker tripped. It stays for as long as that may
                      still matter.
                    format: int64
                    nullable: true
                    type: integer
                  groups:
                    description: The 20 largest groups of them.
                    items:
                      description: The held deletions of one kind on one edge.
                      properties:
                        cluster:
                          description: The edge.
                          type: string
                        count:
                          description: How many there are.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        examples:
                          description: The first three, as `namespace/name`.
                          items:
                            type: string
                          type: array
                        kind:
                          description: The kind, as `Kind.group`.
                          type: string
                      required:
                      - cluster
                      - count
                      - examples
                      - kind
                      type: object
                    type: array
                  token:
                    default: ""
                    description: >-
                      Names this very set. The annotation `weir.dev/approve-deletions` with it
                      releases them.
                    type: string
                type: object
              problems:
                default: []
                description: The first 20 problems.
                items:
                  description: Something that keeps copies from being as they should be.
                  properties:
                    cluster:
                      description: The cluster in which the problem is.
                      type: string
                    message:
                      description: The cause.
                      type: string
                    namespace:
                      description: The namespace in that cluster.
                      type: string
                    reason:
                      description: One word for the cause.
                      type: string
                    source:
                      description: >-
                        The source as `upstream/Kind/namespace/name`. Absent if a whole cluster or kind
                        is affected.
                      type: string
                  required:
                  - cluster
                  - message
                  - reason
                  type: object
                type: array
              sources:
                default: 0
                description: The objects that it selects.
                format: uint32
                minimum: 0.0
                type: integer
              synced:
                default: 0
                description: The copies that are as they should be.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: EdgeClass
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostnameclaims.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: HostnameClaim
    plural: hostnameclaims
    singular: hostnameclaim
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.hostname
      name: Hostname
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.canonicalFor
      name: For
      type: string
    - jsonPath: .spec.proof.method
      name: Proof
      type: string
    - jsonPath: .spec.proof.lostAt
      name: Lost
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Gives a hostname to one upstream namespace. Weir writes these; one that an
          administrator writes grants or reserves its name.
        properties:
          spec:
            description: A hostname, and whose it is.
            properties:
              canonicalFor:
                description: "For a name that Weir has issued, its object: `Gateway/web` or `HTTPProxy/web`."
                nullable: true
                type: string
              cluster:
                description: The upstream that has it. Left out, nobody may use the name.
                type: string
              clusterId:
                description: That upstream's identity. Left out, any cluster of that name has it.
                nullable: true
                type: string
              hostname:
                description: In lower case. `*.example.com` is every name below `example.com`.
                maxLength: 253
                pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$
                type: string
                x-kubernetes-validations:
                - message: the hostname cannot change
                  rule: self == oldSelf
              namespace:
                description: The namespace there. Left out, all of them.
                type: string
              proof:
                description: How the upstream has shown that the name is theirs.
                nullable: true
                properties:
                  lostAt:
                    description: >-
                      Since when no proof is to be found. From 72 hours later, the name goes to
                      whoever has one.
                    format: date-time
                    nullable: true
                    type: string
                  method:
                    description: A `TXT` record for a domain, or a `CNAME` or an `HTTP` token for one host.
                    enum:
                    - TXT
                    - CNAME
                    - HTTP
                    type: string
                  name:
                    description: That domain or host.
                    type: string
                required:
                - method
                - name
                type: object
            required:
            - hostname
            type: object
        required:
        - spec
        title: HostnameClaim
        type: object
        x-kubernetes-validations:
        - message: a claim is named by its hostname, unless that is a wildcard
          rule: self.spec.hostname.startsWith('*.') || self.metadata.name == self.spec.hostname
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: httpproxies.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: HTTPProxy
    plural: httpproxies
    singular: httpproxy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.addresses[0].value
      name: Address
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Serves HTTP and HTTPS from every edge, and passes the requests on to your
          servers.
        properties:
          spec:
            description: Which names lead to which servers.
            properties:
              className:
                description: The class that serves it. It may be left out where the cluster has only one.
                maxLength: 253
                minLength: 1
                nullable: true
                type: string
              hostnames:
                description: Your own names for it. It also gets one under the class's domain.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
              rules:
                description: The most specific match wins, as in an `HTTPRoute`.
                items:
                  description: Where some requests go. It has backends or a redirect.
                  properties:
                    backends:
                      description: The servers that share them.
                      items:
                        description: A server.
                        properties:
                          endpoint:
                            description: "`http` or `https`, a host and an optional port, such as `https://origin.example.com`."
                            maxLength: 300
                            minLength: 1
                            type: string
                          weight:
                            description: "Its share of the requests, against the others' weights. Default: 1."
                            format: uint32
                            maximum: 1000000.0
                            minimum: 0.0
                            nullable: true
                            type: integer
                        required:
                        - endpoint
                        type: object
                      maxItems: 16
                      type: array
                    filters:
                      description: What is done to them.
                      items:
                        description: One step on a request's way. It has the field that its type names, and no other.
                        properties:
                          cors:
                            description: Answers browsers' cross-origin checks.
                            nullable: true
                            properties:
                              allowCredentials:
                                description: Whether they may send cookies.
                                nullable: true
                                type: boolean
                              allowHeaders:
                                description: The headers that they may send.
                                items:
                                  type: string
                                type: array
                              allowMethods:
                                description: The methods that they may use.
                                items:
                                  type: string
                                type: array
                              allowOrigins:
                                description: The origins, such as `https://*.example.com`.
                                items:
                                  type: string
                                type: array
                              exposeHeaders:
                                description: The headers that they may read.
                                items:
                                  type: string
                                type: array
                              maxAge:
                                description: How long a browser may keep the answer, in seconds.
                                format: uint32
                                minimum: 0.0
                                nullable: true
                                type: integer
                            type: object
                          extensionRef:
                            description: A filter of the class's dialect, in the same namespace.
                            nullable: true
                            properties:
                              group:
                                description: "Its API group. Default: the core group."
                                nullable: true
                                type: string
                              kind:
                                description: "Its kind. Default for a backend: `Service`."
                                nullable: true
                                type: string
                              name:
                                description: Its name.
                                type: string
                              namespace:
                                description: Another namespace, which needs a `ReferenceGrant`.
                                nullable: true
                                type: string
                              port:
                                description: A backend's port.
                                format: uint16
                                maximum: 65535.0
                                minimum: 0.0
                                nullable: true
                                type: integer
                            required:
                            - name
                            type: object
                          requestHeaderModifier:
                            description: Changes the request's headers.
                            nullable: true
                            properties:
                              add:
                                description: Headers that join any of their name.
                                items:
                                  description: A header.
                                  properties:
                                    name:
                                      description: Its name.
                                      maxLength: 256
                                      minLength: 1
                                      type: string
                                    value:
                                      description: Its value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                              remove:
                                description: The names of headers that go.
                                items:
                                  type: string
                                maxItems: 16
                                type: array
                              set:
                                description: Headers that replace any of their name.
                                items:
                                  description: A header.
                                  properties:
                                    name:
                                      description: Its name.
                                      maxLength: 256
                                      minLength: 1
                                      type: string
                                    value:
                                      description: Its value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                            type: object
                          requestMirror:
                            description: Also sends the request to another backend, whose answer is dropped.
                            nullable: true
                            properties:
                              backendRef:
                                description: The backend.
                                properties:
                                  group:
                                    description: "Its API group. Default: the core group."
                                    nullable: true
                                    type: string
                                  kind:
                                    description: "Its kind. Default for a backend: `Service`."
                                    nullable: true
                                    type: string
                                  name:
                                    description: Its name.
                                    type: string
                                  namespace:
                                    description: Another namespace, which needs a `ReferenceGrant`.
                                    nullable: true
                                    type: string
                                  port:
                                    description: A backend's port.
                                    format: uint16
                                    maximum: 65535.0
                                    minimum: 0.0
                                    nullable: true
                                    type: integer
                                required:
                                - name
                                type: object
                              fraction:
                                description: The share of requests, as a fraction.
                                nullable: true
                                properties:
                                  denominator:
                                    description: "Of how many. Default: 100."
                                    format: uint32
                                    minimum: 0.0
                                    nullable: true
                                    type: integer
                                  numerator:
                                    description: How many.
                                    format: uint32
                                    minimum: 0.0
                                    type: integer
                                required:
                                - numerator
                                type: object
                              percent:
                                description: "The share of requests, in percent. Default: all."
                                format: uint8
                                maximum: 255.0
                                minimum: 0.0
                                nullable: true
                                type: integer
                            required:
                            - backendRef
                            type: object
                          requestRedirect:
                            description: Answers with a redirect.
                            nullable: true
                            properties:
                              hostname:
                                description: The host.
                                nullable: true
                                type: string
                              path:
                                description: The path.
                                nullable: true
                                properties:
                                  replaceFullPath:
                                    description: In place of the whole path.
                                    nullable: true
                                    type: string
                                  replacePrefixMatch:
                                    description: In place of the prefix that the rule matched.
                                    nullable: true
                                    type: string
                                  type:
                                    description: How much is replaced.
                                    enum:
                                    - ReplaceFullPath
                                    - ReplacePrefixMatch
                                    type: string
                                required:
                                - type
                                type: object
                              port:
                                description: The port.
                                format: uint16
                                maximum: 65535.0
                                minimum: 0.0
                                nullable: true
                                type: integer
                              scheme:
                                description: "`http` or `https`."
                                nullable: true
                                pattern: ^https?$
                                type: string
                              statusCode:
                                description: "Default: 302."
                                format: uint16
                                maximum: 65535.0
                                minimum: 0.0
                                nullable: true
                                type: integer
                            type: object
                          responseHeaderModifier:
                            description: Changes the response's headers.
                            nullable: true
                            properties:
                              add:
                                description: Headers that join any of their name.
                                items:
                                  description: A header.
                                  properties:
                                    name:
                                      description: Its name.
                                      maxLength: 256
                                      minLength: 1
                                      type: string
                                    value:
                                      description: Its value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                              remove:
                                description: The names of headers that go.
                                items:
                                  type: string
                                maxItems: 16
                                type: array
                              set:
                                description: Headers that replace any of their name.
                                items:
                                  description: A header.
                                  properties:
                                    name:
                                      description: Its name.
                                      maxLength: 256
                                      minLength: 1
                                      type: string
                                    value:
                                      description: Its value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                            type: object
                          type:
                            description: What it does.
                            enum:
                            - RequestHeaderModifier
                            - ResponseHeaderModifier
                            - RequestRedirect
                            - URLRewrite
                            - RequestMirror
                            - CORS
                            - ExtensionRef
                            type: string
                          urlRewrite:
                            description: Changes the host or the path that the backend sees.
                            nullable: true
                            properties:
                              hostname:
                                description: The Host header.
                                nullable: true
                                type: string
                              path:
                                description: The path.
                                nullable: true
                                properties:
                                  replaceFullPath:
                                    description: In place of the whole path.
                                    nullable: true
                                    type: string
                                  replacePrefixMatch:
                                    description: In place of the prefix that the rule matched.
                                    nullable: true
                                    type: string
                                  type:
                                    description: How much is replaced.
                                    enum:
                                    - ReplaceFullPath
                                    - ReplacePrefixMatch
                                    type: string
                                required:
                                - type
                                type: object
                            type: object
                        required:
                        - type
                        type: object
                      maxItems: 15
                      type: array
                    matches:
                      description: "Requests that fit any of these. Default: all."
                      items:
                        description: Requests that have all of this.
                        properties:
                          headers:
                            description: Headers that must be there.
                            items:
                              description: A condition on a header or a query parameter.
                              properties:
                                name:
                                  description: Its name.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                type:
                                  description: "Default: `Exact`."
                                  enum:
                                  - Exact
                                  - RegularExpression
                                  - null
                                  nullable: true
                                  type: string
                                value:
                                  description: Its value.
                                  maxLength: 4096
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            maxItems: 16
                            type: array
                          method:
                            description: Such as `GET`.
                            nullable: true
                            pattern: ^(GET|HEAD|POST|PUT|DELETE|CONNECT|OPTIONS|TRACE|PATCH)$
                            type: string
                          path:
                            description: "Default: the prefix `/`."
                            nullable: true
                            properties:
                              type:
                                description: "Default: `PathPrefix`."
                                enum:
                                - Exact
                                - PathPrefix
                                - RegularExpression
                                - null
                                nullable: true
                                type: string
                              value:
                                description: "Default: `/`."
                                maxLength: 1024
                                nullable: true
                                type: string
                            type: object
                          queryParams:
                            description: Query parameters that must be there.
                            items:
                              description: A condition on a header or a query parameter.
                              properties:
                                name:
                                  description: Its name.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                type:
                                  description: "Default: `Exact`."
                                  enum:
                                  - Exact
                                  - RegularExpression
                                  - null
                                  nullable: true
                                  type: string
                                value:
                                  description: Its value.
                                  maxLength: 4096
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            maxItems: 16
                            type: array
                        type: object
                      maxItems: 64
                      type: array
                    name:
                      description: A name by which policies can target the rule.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                  type: object
                maxItems: 16
                minItems: 1
                type: array
            required:
            - rules
            type: object
          status:
            description: How it is served.
            nullable: true
            properties:
              addresses:
                description: Where to point your DNS records. The first is its canonical name.
                items:
                  description: An address, as a Gateway's status has it.
                  properties:
                    type:
                      default: ""
                      description: "`Hostname` or `IPAddress`."
                      type: string
                    value:
                      description: The name or the address.
                      type: string
                  required:
                  - value
                  type: object
                type: array
              conditions:
                default: []
                description: "`Accepted`, `Programmed`, `HostnamesVerified`, `CertificatesReady`, and `Ready` for all four."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              hostnames:
                description: The names that it is served under.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: HttpProxy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: domains.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: Domain
    plural: domains
    singular: domain
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.domainName
      name: Domain
      type: string
    - jsonPath: .status.conditions[?(@.type=='Verified')].status
      name: Verified
      type: string
    - jsonPath: .status.conditions[?(@.type=='Verified')].reason
      name: Reason
      type: string
    - jsonPath: .status.registration.expiresAt
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Proves that a name, and all below it, are yours. Its status says which record
          to create.
        properties:
          spec:
            description: A name, and all below it.
            properties:
              domainName:
                description: Such as `example.com`.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: the name cannot change
                  rule: self == oldSelf
            required:
            - domainName
            type: object
          status:
            description: What Weir has found. It reads no proof from here.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Verified`, and `RegistrationKnown`."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              registration:
                description: What its registry says.
                nullable: true
                properties:
                  abuseContact:
                    description: Where to report abuse of the domain.
                    nullable: true
                    properties:
                      email:
                        description: An email address.
                        nullable: true
                        type: string
                      phone:
                        description: A telephone number.
                        nullable: true
                        type: string
                    type: object
                  createdAt:
                    description: When the domain was registered.
                    format: date-time
                    nullable: true
                    type: string
                  dnssec:
                    description: Whether the delegation is signed.
                    nullable: true
                    type: boolean
                  expiresAt:
                    description: When its registration ends, unless it is renewed.
                    format: date-time
                    nullable: true
                    type: string
                  fetchedAt:
                    description: When Weir asked.
                    format: date-time
                    nullable: true
                    type: string
                  nameServers:
                    description: The servers that the domain is delegated to, sorted by name.
                    items:
                      properties:
                        addresses:
                          description: From the registry, or else from DNS. Sorted.
                          items:
                            type: string
                          type: array
                        name:
                          default: ""
                          description: In lower case, without a final dot.
                          type: string
                      type: object
                    type: array
                  registrar:
                    description: The registrar's name.
                    nullable: true
                    type: string
                  source:
                    description: "The protocol that gave this: `RDAP` or `WHOIS`."
                    enum:
                    - RDAP
                    - WHOIS
                    - null
                    nullable: true
                    type: string
                  statuses:
                    description: In the registry's words, such as `client transfer prohibited`. Sorted.
                    items:
                      type: string
                    type: array
                  updatedAt:
                    description: When its registration last changed.
                    format: date-time
                    nullable: true
                    type: string
                type: object
              verification:
                description: The ways to prove it. One is enough.
                nullable: true
                properties:
                  hosts:
                    description: The hosts that this namespace asks for, while the whole domain is not proved.
                    items:
                      description: Two ways to prove one host.
                      properties:
                        cname:
                          description: A CNAME record, which also sends its visitors to the edges.
                          nullable: true
                          properties:
                            message:
                              description: What was found.
                              type: string
                            name:
                              description: Its whole name.
                              type: string
                            reason:
                              description: "`Verified`, or why not."
                              type: string
                            value:
                              description: Its value.
                              type: string
                          required:
                          - message
                          - name
                          - reason
                          - value
                          type: object
                        hostname:
                          description: The host.
                          type: string
                        http:
                          description: A token on its present server.
                          nullable: true
                          properties:
                            body:
                              description: All that it holds.
                              type: string
                            message:
                              description: What was found.
                              type: string
                            reason:
                              description: "`Verified`, or why not."
                              type: string
                            url:
                              description: Where.
                              type: string
                          required:
                          - body
                          - message
                          - reason
                          - url
                          type: object
                      required:
                      - hostname
                      type: object
                    type: array
                  txt:
                    description: The TXT record that proves the whole domain.
                    properties:
                      message:
                        description: What was found.
                        type: string
                      name:
                        description: Its whole name.
                        type: string
                      reason:
                        description: "`Verified`, or why not."
                        type: string
                      value:
                        description: Its value.
                        type: string
                    required:
                    - message
                    - name
                    - reason
                    - value
                    type: object
                required:
                - txt
                type: object
            type: object
        required:
        - spec
        title: Domain
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trafficprotectionpolicies.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: TrafficProtectionPolicy
    plural: trafficprotectionpolicies
    shortNames:
    - tpp
    singular: trafficprotectionpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.targetRefs[0].name
      name: Target
      type: string
    - jsonPath: .status.ancestors[0].conditions[?(@.type=='Programmed')].status
      name: Programmed
      type: string
    - jsonPath: .status.ancestors[*].conditions[?(@.status!='True')].reason
      name: Problem
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Has the edges inspect requests with the OWASP Core Rule Set. The most specific
          policy applies.
        properties:
          spec:
            description: What is protected, and how.
            properties:
              mode:
                default: Observe
                description: "`Observe` logs what `Enforce` would block. `Disabled` exempts its targets from a wider policy."
                enum:
                - Observe
                - Enforce
                - Disabled
                type: string
              ruleSets:
                default:
                - owaspCoreRuleSet:
                    paranoiaLevels:
                      blocking: 1
                    ruleExclusions: {}
                    scoreThresholds:
                      inbound: 5
                      outbound: 4
                  type: OWASPCoreRuleSet
                description: The rules.
                items:
                  description: A set of rules, and its settings.
                  properties:
                    owaspCoreRuleSet:
                      default:
                        paranoiaLevels:
                          blocking: 1
                        ruleExclusions: {}
                        scoreThresholds:
                          inbound: 5
                          outbound: 4
                      description: The settings of the OWASP Core Rule Set.
                      properties:
                        paranoiaLevels:
                          default:
                            blocking: 1
                          description: How many of the rules run. A higher level finds more, and more that is harmless.
                          properties:
                            blocking:
                              default: 1
                              description: The rules up to this level add to the score.
                              format: uint8
                              maximum: 4.0
                              minimum: 1.0
                              type: integer
                            detection:
                              description: Those up to this level are logged. Without it, the same as `blocking`.
                              format: uint8
                              maximum: 4.0
                              minimum: 1.0
                              nullable: true
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: detection below blocking would refuse every request
                            rule: "!has(self.detection) || self.detection >= self.blocking"
                        ruleExclusions:
                          default: {}
                          description: The rules that do not run.
                          properties:
                            idRanges:
                              description: Ranges of ids, such as `942100-942199`.
                              items:
                                maxLength: 13
                                pattern: ^9[1-9][0-9]{4}-9[1-9][0-9]{4}$
                                type: string
                              maxItems: 100
                              type: array
                              x-kubernetes-validations:
                              - message: a range must not end before it starts
                                rule: self.all(r, size(r) != 13 || r.substring(0, 6) <= r.substring(7))
                              - message: "949xxx and 959xxx are the rules that block: split the range around them"
                                rule: >-
                                  self.all(r, size(r) != 13 || ['949', '959'].all(b, r.substring(0, 3) > b ||
                                  r.substring(7, 10) < b))
                            ids:
                              description: Rule ids, such as 942100.
                              items:
                                format: uint32
                                maximum: 999999.0
                                minimum: 910000.0
                                type: integer
                              maxItems: 100
                              type: array
                              x-kubernetes-validations:
                              - message: "949xxx and 959xxx are the rules that block: exclude the rule that has scored"
                                rule: self.all(id, !(id / 1000 in [949, 959]))
                            tags:
                              description: Whole tags, such as `attack-sqli`.
                              items:
                                maxLength: 100
                                pattern: ^[A-Za-z0-9][A-Za-z0-9_./-]*$
                                type: string
                              maxItems: 100
                              type: array
                              x-kubernetes-validations:
                              - message: "OWASP_CRS and anomaly-evaluation are on the rules that block: use mode: Observe"
                                rule: self.all(tag, !(tag in ['OWASP_CRS', 'anomaly-evaluation']))
                          type: object
                        scoreThresholds:
                          default:
                            inbound: 5
                            outbound: 4
                          description: The scores at which it blocks. A critical finding scores 5.
                          properties:
                            inbound:
                              default: 5
                              description: For a request.
                              format: uint16
                              maximum: 10000.0
                              minimum: 1.0
                              type: integer
                            outbound:
                              default: 4
                              description: For a response.
                              format: uint16
                              maximum: 10000.0
                              minimum: 1.0
                              type: integer
                          type: object
                      type: object
                    type:
                      default: OWASPCoreRuleSet
                      description: Which set it is.
                      enum:
                      - OWASPCoreRuleSet
                      type: string
                  type: object
                maxItems: 1
                minItems: 1
                type: array
              samplingPercentage:
                default: 100
                description: The share of requests that are inspected. The others pass, also under `Enforce`.
                format: uint8
                maximum: 100.0
                minimum: 1.0
                type: integer
              targetRefs:
                description: Objects in this namespace.
                items:
                  description: An object, or one section of it.
                  properties:
                    group:
                      description: It may be left out, since the kind says it.
                      enum:
                      - gateway.networking.k8s.io
                      - weir.dev
                      - null
                      nullable: true
                      type: string
                    kind:
                      description: Its kind.
                      enum:
                      - Gateway
                      - HTTPRoute
                      - GRPCRoute
                      - HTTPProxy
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    sectionName:
                      description: A Gateway's listener, or a named rule of a route or a proxy.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
            required:
            - targetRefs
            type: object
          status:
            description: How it stands with each target.
            nullable: true
            properties:
              ancestors:
                default: []
                description: One for each of `spec.targetRefs`.
                items:
                  description: How it stands with one target.
                  properties:
                    ancestorRef:
                      description: The target.
                      properties:
                        group:
                          description: It may be left out, since the kind says it.
                          enum:
                          - gateway.networking.k8s.io
                          - weir.dev
                          - null
                          nullable: true
                          type: string
                        kind:
                          description: Its kind.
                          enum:
                          - Gateway
                          - HTTPRoute
                          - GRPCRoute
                          - HTTPProxy
                          type: string
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        sectionName:
                          description: A Gateway's listener, or a named rule of a route or a proxy.
                          maxLength: 253
                          minLength: 1
                          nullable: true
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    conditions:
                      description: "`Accepted` and `Programmed`."
                      items:
                        description: >-
                          Condition contains details for one aspect of the current state of this API
                          Resource.
                        properties:
                          lastTransitionTime:
                            description: >-
                              lastTransitionTime is the last time the condition transitioned from one status
                              to another. This should be when the underlying condition changed.  If that is not
                              known, then using the time when the API field changed is acceptable.
                            format: date-time
                            type: string
                          message:
                            description: >-
                              message is a human readable message indicating details about the transition.
                              This may be an empty string.
                            type: string
                          observedGeneration:
                            description: >-
                              observedGeneration represents the .metadata.generation that the condition was
                              set based upon. For instance, if .metadata.generation is currently 12, but the
                              .status.conditions[x].observedGeneration is 9, the condition is out of date with
                              respect to the current state of the instance.
                            format: int64
                            type: integer
                          reason:
                            description: >-
                              reason contains a programmatic identifier indicating the reason for the
                              condition's last transition. Producers of specific condition types may define expected
                              values and meanings for this field, and whether the values are considered a
                              guaranteed API. The value should be a CamelCase string. This field may not be empty.
                            type: string
                          status:
                            description: status of the condition, one of True, False, Unknown.
                            type: string
                          type:
                            description: type of condition in CamelCase or in foo.example.com/CamelCase.
                            type: string
                        required:
                        - lastTransitionTime
                        - message
                        - reason
                        - status
                        - type
                        type: object
                      type: array
                    controllerName:
                      description: Always `weir.dev/gateway`.
                      type: string
                  required:
                  - ancestorRef
                  - conditions
                  - controllerName
                  type: object
                type: array
            type: object
        required:
        - spec
        title: TrafficProtectionPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkclasses.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: NetworkClass
    plural: networkclasses
    singular: networkclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.sources
      name: Networks
      type: integer
    - jsonPath: .status.failed
      name: Failed
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Offers private networks to upstreams, and sends their contexts, subnets and
          policies to edges.
        properties:
          spec:
            description: Who may have networks, and where.
            properties:
              deletion:
                default:
                  limit: 100
                description: The deletion breaker.
                properties:
                  limit:
                    default: 100
                    description: >-
                      More than this many, within a minute, are held. What a tenant is seen to remove
                      is not inferred.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  limitPercent:
                    description: They are also held if they are more than this share of the copies on one edge.
                    format: uint32
                    maximum: 100.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              edges:
                default: {}
                description: Selects among the clusters with the role `Downstream`. `{}` is all of them.
                properties:
                  matchExpressions:
                    description: Requirements on labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label must relate to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for `In` and `NotIn`; none for the other operators.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with these values.
                    type: object
                  names:
                    description: Selects only these names.
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                type: object
                x-kubernetes-map-type: atomic
              suspend:
                default: false
                description: While true, the class allocates, writes and deletes nothing.
                type: boolean
              upstreams:
                default: {}
                description: >-
                  Selects who may use it, among the clusters with the role `Upstream`. `{}` is
                  all of them.
                properties:
                  matchExpressions:
                    description: Requirements on labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label must relate to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for `In` and `NotIn`; none for the other operators.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with these values.
                    type: object
                  names:
                    description: Selects only these names.
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: How far the copies are.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready` is true when every copy is as it should be."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              copies:
                default: 0
                description: The copies that there should be.
                format: uint32
                minimum: 0.0
                type: integer
              failed:
                default: 0
                description: The copies that a problem holds up.
                format: uint32
                minimum: 0.0
                type: integer
              footprint:
                default:
                  clusters: []
                  kinds: []
                description: Where it may have copies, noted before it writes any.
                properties:
                  clusters:
                    default: []
                    description: The edges.
                    items:
                      type: string
                    type: array
                  kinds:
                    default: []
                    description: The kinds, as `Kind.group`.
                    items:
                      type: string
                    type: array
                  upstreams:
                    description: The upstreams whose sources may carry a finalizer.
                    items:
                      type: string
                    type: array
                type: object
              heldDeletions:
                default:
                  count: 0
                  token: ""
                description: The deletions that the breaker holds.
                properties:
                  count:
                    default: 0
                    description: How many copies would go.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  generation:
                    description: >-
                      The generation at which the breaker tripped. It stays for as long as that may
                      still matter.
                    format: int64
                    nullable: true
                    type: integer
                  groups:
                    description: The 20 largest groups of them.
                    items:
                      description: The held deletions of one kind on one edge.
                      properties:
                        cluster:
                          description: The edge.
                          type: string
                        count:
                          description: How many there are.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        examples:
                          description: The first three, as `namespace/name`.
                          items:
                            type: string
                          type: array
                        kind:
                          description: The kind, as `Kind.group`.
                          type: string
                      required:
                      - cluster
                      - count
                      - examples
                      - kind
                      type: object
                    type: array
                  token:
                    default: ""
                    description: >-
                      Names this very set. The annotation `weir.dev/approve-deletions` with it
                      releases them.
                    type: string
                type: object
              problems:
                default: []
                description: The first 20 problems.
                items:
                  description: Something that keeps copies from being as they should be.
                  properties:
                    cluster:
                      description: The cluster in which the problem is.
                      type: string
                    message:
                      description: The cause.
                      type: string
                    namespace:
                      description: The namespace in that cluster.
                      type: string
                    reason:
                      description: One word for the cause.
                      type: string
                    source:
                      description: >-
                        The source as `upstream/Kind/namespace/name`. Absent if a whole cluster or kind
                        is affected.
                      type: string
                  required:
                  - cluster
                  - message
                  - reason
                  type: object
                type: array
              sources:
                default: 0
                description: The objects that it selects.
                format: uint32
                minimum: 0.0
                type: integer
              synced:
                default: 0
                description: The copies that are as they should be.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: NetworkClass
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networks.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: Network
    plural: networks
    singular: network
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.ipv4.range
      name: IPv4
      type: string
    - jsonPath: .status.ipv4.used
      name: IPv4 used
      type: string
    - jsonPath: .status.ipv6.range
      name: IPv6
      type: string
    - jsonPath: .status.ipv6.used
      name: IPv6 used
      type: string
    - jsonPath: .status.subnets
      name: Subnets
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A private network. Its subnets never overlap, whatever their locations.
        properties:
          spec:
            description: The ranges to allocate from, and what providers need to know.
            properties:
              ipFamilies:
                default:
                - IPv4
                description: The families that it has addresses of.
                items:
                  enum:
                  - IPv4
                  - IPv6
                  type: string
                maxItems: 2
                minItems: 1
                type: array
              ipam:
                default:
                  ipv4Range: 10.128.0.0/9
                  mode: Auto
                description: How addresses are given out.
                properties:
                  ipv4Range:
                    default: 10.128.0.0/9
                    description: A CIDR. It can change to any other that holds all the subnets.
                    maxLength: 64
                    type: string
                  ipv6Range:
                    description: The same for IPv6. Without it, Weir chooses a /48 of `fd20::/20`, once.
                    maxLength: 64
                    nullable: true
                    type: string
                  mode:
                    default: Auto
                    description: "`Auto` claims a first subnet of each family in each context. `Policy` leaves all claims to you."
                    enum:
                    - Auto
                    - Policy
                    type: string
                type: object
              mtu:
                default: 1460
                description: The largest packet, in bytes. Providers get it with each context.
                format: uint16
                maximum: 8856.0
                minimum: 1300.0
                type: integer
              provider:
                default: Edge
                description: "`Edge`: contexts and subnets are ready once a provider on each edge says so. `None`: once allocated."
                enum:
                - Edge
                - None
                type: string
            type: object
          status:
            description: The ranges in force, their use, and the allocations under way.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready` is true when the ranges of the spec are in force."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              ipv4:
                description: The IPv4 range in force.
                nullable: true
                properties:
                  range:
                    description: A CIDR.
                    type: string
                  used:
                    description: The share of its addresses that subnets hold.
                    type: string
                required:
                - range
                - used
                type: object
              ipv6:
                description: The IPv6 range in force.
                nullable: true
                properties:
                  range:
                    description: A CIDR.
                    type: string
                  used:
                    description: The share of its addresses that subnets hold.
                    type: string
                required:
                - range
                - used
                type: object
              pending:
                description: >-
                  The subnets that have been granted their prefix, and whose own status may not
                  say so yet.
                items:
                  description: A Subnet that has been granted the prefix in its spec.
                  properties:
                    subnet:
                      description: Its name.
                      type: string
                    uid:
                      description: Its UID.
                      type: string
                  required:
                  - subnet
                  - uid
                  type: object
                type: array
              sequence:
                default: 0
                description: Counts the changes to `pending`.
                format: uint64
                minimum: 0.0
                type: integer
              subnets:
                default: 0
                description: The subnets that hold a prefix.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: Network
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkbindings.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: NetworkBinding
    plural: networkbindings
    singular: networkbinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.network.name
      name: Network
      type: string
    - jsonPath: .spec.location
      name: Location
      type: string
    - jsonPath: .status.networkContextRef.name
      name: Context
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Asks for a Network in a location. Weir makes the NetworkContext, or shares it.
        properties:
          spec:
            description: A network, and where it is needed.
            properties:
              location:
                description: The label `weir.dev/location` of some edges, or the name of an edge without it.
                maxLength: 63
                minLength: 1
                type: string
              network:
                description: The Network.
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
            required:
            - location
            - network
            type: object
            x-kubernetes-validations:
            - message: "it cannot change: delete the object, and make another"
              rule: self == oldSelf
          status:
            description: Its context, and how far that is.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready` follows the context's."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              networkContextRef:
                description: The `NetworkContext`.
                nullable: true
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
            type: object
        required:
        - spec
        title: NetworkBinding
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkcontexts.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: NetworkContext
    plural: networkcontexts
    singular: networkcontext
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.network.name
      name: Network
      type: string
    - jsonPath: .spec.location
      name: Location
      type: string
    - jsonPath: .status.conditions[?(@.type=='Programmed')].status
      name: Programmed
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A Network in one location. It goes to each edge there, where a provider sets
          Programmed.
        properties:
          spec:
            description: A network, and a location.
            properties:
              location:
                description: The label `weir.dev/location` of some edges, or the name of an edge without it.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: "it cannot change: delete the object, and make another"
                  rule: self == oldSelf
              network:
                description: The Network.
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "it cannot change: delete the object, and make another"
                  rule: self == oldSelf
              settings:
                description: >-
                  What the Network says. Weir sets it on the edges' copies, and ignores it in an
                  upstream.
                nullable: true
                properties:
                  mtu:
                    description: The largest packet, in bytes.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    type: integer
                  provider:
                    description: With `None`, nothing waits for `Programmed`.
                    enum:
                    - Edge
                    - None
                    type: string
                  ranges:
                    description: The ranges in force, as CIDRs.
                    items:
                      type: string
                    type: array
                required:
                - mtu
                - provider
                - ranges
                type: object
            required:
            - location
            - network
            type: object
          status:
            description: How far an object is on its edges.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready`, and what it depends on."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              edges:
                description: The edges that may have its copy. An edge is noted before it gets one.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: NetworkContext
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subnetclaims.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: SubnetClaim
    plural: subnetclaims
    singular: subnetclaim
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.networkContext.name
      name: Context
      type: string
    - jsonPath: .status.prefix
      name: Prefix
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Asks for a Subnet, which gets the claim's name and goes with it.
        properties:
          spec:
            description: Where a subnet is needed, and how large.
            properties:
              ipFamily:
                default: IPv4
                description: The family of its addresses.
                enum:
                - IPv4
                - IPv6
                type: string
              networkContext:
                description: The `NetworkContext`.
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              prefixLength:
                description: Without it, 20 for IPv4 and 64 for IPv6.
                format: uint8
                maximum: 128.0
                minimum: 1.0
                nullable: true
                type: integer
              startAddress:
                description: Its first address. Without it, Weir takes the smallest free block that fits.
                maxLength: 64
                nullable: true
                type: string
              subnetClass:
                default: private
                description: What it is for, in the provider's words. All classes share the network's range.
                maxLength: 63
                minLength: 1
                type: string
            required:
            - networkContext
            type: object
            x-kubernetes-validations:
            - message: "it cannot change: delete the object, and make another"
              rule: self == oldSelf
          status:
            description: What it has got.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Allocated`, and `Ready`, which follows the Subnet's."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              prefix:
                description: Both, as a CIDR.
                nullable: true
                type: string
              prefixLength:
                description: Its length.
                format: uint8
                maximum: 255.0
                minimum: 0.0
                nullable: true
                type: integer
              startAddress:
                description: Its first address.
                nullable: true
                type: string
              subnetRef:
                description: The Subnet, once it is allocated.
                nullable: true
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
            type: object
        required:
        - spec
        title: SubnetClaim
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subnets.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: Subnet
    plural: subnets
    singular: subnet
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.networkContext.name
      name: Context
      type: string
    - jsonPath: .status.prefix
      name: Prefix
      type: string
    - jsonPath: .spec.subnetClass
      name: Class
      type: string
    - jsonPath: .spec.startAddress
      name: Start
      priority: 1
      type: string
    - jsonPath: .spec.prefixLength
      name: Length
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Programmed')].status
      name: Programmed
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A prefix of a Network in one location. Use it only once Allocated is true.
        properties:
          spec:
            description: A prefix, and where it is used.
            properties:
              ipFamily:
                description: The family of its addresses.
                enum:
                - IPv4
                - IPv6
                type: string
              networkContext:
                description: The `NetworkContext`.
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              prefixLength:
                description: Its length.
                format: uint8
                maximum: 128.0
                minimum: 1.0
                type: integer
              startAddress:
                description: Its first address.
                maxLength: 64
                type: string
              subnetClass:
                description: What it is for, in the provider's words. All classes share the network's range.
                maxLength: 63
                minLength: 1
                type: string
            required:
            - ipFamily
            - networkContext
            - prefixLength
            - startAddress
            - subnetClass
            type: object
            x-kubernetes-validations:
            - message: "it cannot change: delete the object, and make another"
              rule: self == oldSelf
          status:
            description: Its allocation, and how far it is on its edges.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Allocated`, `Programmed` and `Ready`."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              edges:
                description: The edges that may have its copy. An edge is noted before it gets one.
                items:
                  type: string
                type: array
              network:
                description: The Network in which it holds its prefix.
                nullable: true
                type: string
              prefix:
                description: >-
                  The prefix that it holds, as a CIDR. No other subnet gets any of it while this
                  one exists.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Subnet
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkaccesspolicies.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: NetworkAccessPolicy
    plural: networkaccesspolicies
    singular: networkaccesspolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.network.name
      name: Network
      type: string
    - jsonPath: .status.conditions[?(@.type=='ResolvedRefs')].status
      name: Resolved
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Becomes a NetworkPolicy on each edge of a Network, and follows the subnets that
          it names.
        properties:
          spec:
            description: Which Pods are guarded, and who may reach them.
            properties:
              ingress:
                default: []
                description: What may come in. Without a rule, nothing may.
                items:
                  description: Lets any of the peers reach any of the ports.
                  properties:
                    peers:
                      default: []
                      description: Without any, nobody.
                      items:
                        description: Exactly one of `cidr`, `subnet` and `network`.
                        properties:
                          cidr:
                            description: Addresses, as a CIDR.
                            maxLength: 64
                            nullable: true
                            type: string
                          except:
                            description: CIDRs within `cidr` that are left out.
                            items:
                              maxLength: 64
                              type: string
                            maxItems: 64
                            type: array
                          network:
                            description: The allocated subnets of a Network.
                            nullable: true
                            properties:
                              name:
                                description: Its name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          subnet:
                            description: A Subnet, while it is allocated.
                            nullable: true
                            properties:
                              name:
                                description: Its name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                      maxItems: 64
                      type: array
                    ports:
                      default: []
                      description: Without any, all ports.
                      items:
                        description: A port, a range of ports, or all ports of a protocol.
                        properties:
                          endPort:
                            description: The last port of a range.
                            format: uint16
                            maximum: 65535.0
                            minimum: 1.0
                            nullable: true
                            type: integer
                          port:
                            description: Without it, all ports.
                            format: uint16
                            maximum: 65535.0
                            minimum: 1.0
                            nullable: true
                            type: integer
                          protocol:
                            default: TCP
                            description: The protocol.
                            enum:
                            - TCP
                            - UDP
                            - SCTP
                            type: string
                        type: object
                      maxItems: 64
                      type: array
                  type: object
                maxItems: 64
                type: array
              network:
                description: The Network on whose edges it applies.
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "it cannot change, since the policy would leave its edges: make another"
                  rule: self == oldSelf
              podSelector:
                default: {}
                description: The Pods that it guards, in this namespace's copy. `{}` is all of them.
                properties:
                  matchExpressions:
                    description: Requirements on labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label must relate to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for `In` and `NotIn`; none for the other operators.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            required:
            - network
            type: object
          status:
            description: How far an object is on its edges.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready`, and what it depends on."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              edges:
                description: The edges that may have its copy. An edge is noted before it gets one.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: NetworkAccessPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addondefinitions.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: AddOnDefinition
    plural: addondefinitions
    singular: addondefinition
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Says how to install and wire some software for one cluster. An AddOn says where.
        properties:
          spec:
            description: A string in `images`, `steps`, `outputs` and `approve` may hold CEL as `${…}`.
            properties:
              approve:
                description: The certificate requests in the target that Weir approves.
                nullable: true
                properties:
                  kubeletServing:
                    description: Those of kubelets for their serving certificates.
                    properties:
                      allowedSubnets:
                        description: "A list of CIDRs that must hold each address. Default: any address of the Node."
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      when:
                        description: "Default: true."
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                required:
                - kubeletServing
                type: object
              images:
                description: >-
                  Each is a reference, or has a `reference` and `alternatives` with `when` and
                  `reference`.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              outputs:
                description: Values for each installation's status.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              parameters:
                description: The schema of an `AddOn`'s parameters, with their defaults, as in a CRD.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              requires:
                description: Kinds without which nothing is done.
                items:
                  description: A kind that a cluster must serve.
                  properties:
                    apiVersion:
                      description: Such as `apps/v1`.
                      type: string
                    kind:
                      description: Such as `Deployment`.
                      type: string
                    side:
                      default: target
                      description: The cluster.
                      enum:
                      - target
                      - host
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 100
                type: array
              steps:
                description: They run in the order of their references.
                items:
                  description: It has one of `read`, `value`, `generate`, `apply`, `contribute` and `absent`.
                  properties:
                    absent:
                      description: Deletes an object that is not Weir's.
                      nullable: true
                      properties:
                        apiVersion:
                          description: Never an expression.
                          type: string
                        kind:
                          description: Never an expression.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: "Default on the host: the `AddOn`'s."
                          nullable: true
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    after:
                      description: Steps that must be ready first, beside those that it refers to.
                      items:
                        type: string
                      type: array
                    apply:
                      description: Keeps an object.
                      nullable: true
                      properties:
                        immutable:
                          default: Report
                          description: "`Recreate` replaces it when an immutable field changes."
                          enum:
                          - Report
                          - Recreate
                          type: string
                        object:
                          description: The whole object.
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - object
                      type: object
                    contribute:
                      description: Keeps fields in someone else's object.
                      nullable: true
                      properties:
                        force:
                          default: false
                          description: Takes over a field that someone else has set to another value.
                          type: boolean
                        ifMissing:
                          default: Wait
                          description: What the step does while the object is absent.
                          enum:
                          - Wait
                          - Skip
                          type: string
                        object:
                          description: Its kind and name, and the fields.
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - object
                      type: object
                    deleteWhen:
                      description: >-
                        An object that is no longer wanted stays until this is true. `self` is that
                        object.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    deletionPolicy:
                      default: Delete
                      description: "`Keep` takes Weir's marks off an object that is no longer wanted, and leaves it."
                      enum:
                      - Delete
                      - Keep
                      type: string
                    forEach:
                      description: Runs the action for each item of a list.
                      nullable: true
                      properties:
                        as:
                          default: item
                          description: The name of the item in expressions.
                          type: string
                        in:
                          description: A list.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        key:
                          description: Gives each item a string of its own.
                          type: string
                      required:
                      - in
                      - key
                      type: object
                    generate:
                      description: Keeps a CA, certificates and tokens in a Secret.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    id:
                      description: Expressions have the step's value under it. Letters, digits and `_`.
                      maxLength: 63
                      minLength: 1
                      type: string
                    read:
                      description: Watches one object, or all that a selector matches.
                      nullable: true
                      properties:
                        apiVersion:
                          description: Never an expression.
                          type: string
                        kind:
                          description: Never an expression.
                          type: string
                        name:
                          description: The object's name.
                          nullable: true
                          type: string
                        namespace:
                          description: "Default: on the host the `AddOn`'s, and for a selector in the target all."
                          nullable: true
                          type: string
                        optional:
                          default: false
                          description: The value of an absent object is null. Otherwise the step waits for it.
                          type: boolean
                        selector:
                          description: A label selector. `{}` is all.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - apiVersion
                      - kind
                      type: object
                    readyWhen:
                      description: The step is ready only once this is true. `self` is its value.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    restartOn:
                      description: A list of values. When one changes, so does an annotation in `spec.template`.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    side:
                      default: target
                      description: "`target` is the cluster served, and `host` is where its control plane runs."
                      enum:
                      - target
                      - host
                      type: string
                    value:
                      description: Names any value.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    waitsFor:
                      description: >-
                        Says what is missing while `readyWhen` is false or, in a step without that,
                        `deleteWhen`.
                      nullable: true
                      type: string
                    when:
                      description: If it is false the step is skipped, and what it wrote is removed.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - id
                  type: object
                maxItems: 200
                type: array
            required:
            - steps
            type: object
        required:
        - spec
        title: AddOnDefinition
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addons.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: AddOn
    plural: addons
    singular: addon
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.definition
      name: Definition
      type: string
    - jsonPath: .status.sources
      name: Targets
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Installs an AddOnDefinition for each cluster that it selects.
        properties:
          spec:
            description: Which definition, for which clusters.
            properties:
              clusters:
                description: >-
                  Selects the targets among the clusters with the role `Downstream`. `{}` is all
                  of them.
                properties:
                  matchExpressions:
                    description: Requirements on labels.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label must relate to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for `In` and `NotIn`; none for the other operators.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with these values.
                    type: object
                  names:
                    description: Selects only these names.
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                type: object
                x-kubernetes-map-type: atomic
              definition:
                description: The name of an `AddOnDefinition`.
                maxLength: 253
                minLength: 1
                type: string
              deletion:
                default:
                  limit: 100
                description: The deletion breaker.
                properties:
                  limit:
                    default: 100
                    description: >-
                      More than this many, within a minute, are held. What a tenant is seen to remove
                      is not inferred.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  limitPercent:
                    description: They are also held if they are more than this share of the copies on one edge.
                    format: uint32
                    maximum: 100.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              existing:
                default: Refuse
                description: What to do about an object that Weir did not make, and that has a wanted name.
                enum:
                - Refuse
                - AdoptIfEqual
                - Adopt
                type: string
              host:
                description: >-
                  Where each target's control plane runs, for a definition that has steps on the
                  host side.
                nullable: true
                properties:
                  cluster:
                    default: hub
                    description: The hub, or a member with the role `Downstream`.
                    type: string
                  namespace:
                    description: All that the host side reads and writes is in it.
                    type: string
                required:
                - namespace
                type: object
              overrides:
                description: Changes for some targets or items, in order.
                items:
                  description: Changes the parameters, and then the objects as a Mirror's override does.
                  properties:
                    clusters:
                      default: {}
                      description: "The edges that it is for. Default: all."
                      properties:
                        matchExpressions:
                          description: Requirements on labels.
                          items:
                            description: A requirement on one label.
                            properties:
                              key:
                                description: The label's key.
                                type: string
                              operator:
                                description: How the label must relate to the values.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: At least one for `In` and `NotIn`; none for the other operators.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must be present with these values.
                          type: object
                        names:
                          description: Selects only these names.
                          items:
                            type: string
                          minItems: 1
                          nullable: true
                          type: array
                      type: object
                      x-kubernetes-map-type: atomic
                    images:
                      description: Each container's image is changed by the first entry that matches it.
                      items:
                        description: Replaces the start of an image's name.
                        properties:
                          from:
                            description: A registry, a repository or a whole image, as the source spells it.
                            minLength: 1
                            type: string
                          to:
                            description: What takes its place.
                            type: string
                        required:
                        - from
                        - to
                        type: object
                      maxItems: 100
                      type: array
                    items:
                      description: >-
                        Limits it to these items of `forEach` steps, by their keys and their
                        `metadata.labels`.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Requirements on labels.
                          items:
                            description: A requirement on one label.
                            properties:
                              key:
                                description: The label's key.
                                type: string
                              operator:
                                description: How the label must relate to the values.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: At least one for `In` and `NotIn`; none for the other operators.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must be present with these values.
                          type: object
                        names:
                          description: Selects only these names.
                          items:
                            type: string
                          minItems: 1
                          nullable: true
                          type: array
                      type: object
                      x-kubernetes-map-type: atomic
                    jsonPatch:
                      description: Operations of RFC 6902.
                      items:
                        description: One operation of a JSON patch.
                        properties:
                          from:
                            description: For `move` and `copy`.
                            nullable: true
                            type: string
                          op:
                            description: What it does.
                            enum:
                            - add
                            - remove
                            - replace
                            - move
                            - copy
                            - test
                            type: string
                          path:
                            description: A JSON pointer, such as `/spec/replicas`.
                            type: string
                          value:
                            description: For `add`, `replace` and `test`.
                            nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - op
                        - path
                        type: object
                      maxItems: 100
                      type: array
                    merge:
                      description: Is merged into the copy. Lists such as `containers` merge by their keys.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    parameters:
                      description: Is merged into the parameters. A null brings the default back.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    target:
                      description: "The objects that it is for. Default: all."
                      nullable: true
                      properties:
                        kind:
                          description: The kind, as `Deployment` or `Deployment.apps`.
                          nullable: true
                          type: string
                        name:
                          description: The source's name.
                          nullable: true
                          type: string
                      type: object
                  type: object
                maxItems: 100
                type: array
              parameters:
                description: Checked against the definition's schema. Whoever may read the `AddOn` sees them.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              restartToken:
                description: A new value restarts the workloads.
                maxLength: 253
                type: string
              rollout:
                description: "The stages by which a change reaches the targets. Default: all at once."
                nullable: true
                properties:
                  stages:
                    description: In order. An edge is in the first that selects it.
                    items:
                      description: Edges that get a change together.
                      properties:
                        approval:
                          default: Automatic
                          description: With `Manual`, it starts only once it is approved in the `MirrorRollout`.
                          enum:
                          - Automatic
                          - Manual
                          type: string
                        clusters:
                          description: Selects its edges. `{}` is all that no earlier stage has.
                          properties:
                            matchExpressions:
                              description: Requirements on labels.
                              items:
                                description: A requirement on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    type: string
                                  operator:
                                    description: How the label must relate to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: At least one for `In` and `NotIn`; none for the other operators.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must be present with these values.
                              type: object
                            names:
                              description: Selects only these names.
                              items:
                                type: string
                              minItems: 1
                              nullable: true
                              type: array
                          type: object
                          x-kubernetes-map-type: atomic
                        maxConcurrent:
                          description: "How many of its edges are changed at once. Default: all."
                          format: uint32
                          minimum: 1.0
                          nullable: true
                          type: integer
                        maxUnavailable:
                          default: 0
                          description: >-
                            How many of its edges may be unreachable, or unhealthy past the timeout,
                            without failing it.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        name:
                          description: A DNS label.
                          maxLength: 63
                          minLength: 1
                          type: string
                        soak:
                          description: How long it must stay healthy before the next one starts.
                          maxLength: 32
                          nullable: true
                          pattern: ^([0-9]{1,5}(h|m|s|ms))+$
                          type: string
                      required:
                      - clusters
                      - name
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                  timeout:
                    default: 10m
                    description: How long an edge may take to turn healthy.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(h|m|s|ms))+$
                    type: string
                required:
                - stages
                type: object
              suspend:
                default: false
                description: While true, nothing is written or deleted.
                type: boolean
            required:
            - clusters
            - definition
            type: object
          status:
            description: How far the copies are.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready` is true when every copy is as it should be."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              copies:
                default: 0
                description: The copies that there should be.
                format: uint32
                minimum: 0.0
                type: integer
              failed:
                default: 0
                description: The copies that a problem holds up.
                format: uint32
                minimum: 0.0
                type: integer
              footprint:
                default:
                  clusters: []
                  kinds: []
                description: Where it may have copies, noted before it writes any.
                properties:
                  clusters:
                    default: []
                    description: The edges.
                    items:
                      type: string
                    type: array
                  kinds:
                    default: []
                    description: The kinds, as `Kind.group`.
                    items:
                      type: string
                    type: array
                  upstreams:
                    description: The upstreams whose sources may carry a finalizer.
                    items:
                      type: string
                    type: array
                type: object
              heldDeletions:
                default:
                  count: 0
                  token: ""
                description: The deletions that the breaker holds.
                properties:
                  count:
                    default: 0
                    description: How many copies would go.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  generation:
                    description: >-
                      The generation at which the breaker tripped. It stays for as long as that may
                      still matter.
                    format: int64
                    nullable: true
                    type: integer
                  groups:
                    description: The 20 largest groups of them.
                    items:
                      description: The held deletions of one kind on one edge.
                      properties:
                        cluster:
                          description: The edge.
                          type: string
                        count:
                          description: How many there are.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        examples:
                          description: The first three, as `namespace/name`.
                          items:
                            type: string
                          type: array
                        kind:
                          description: The kind, as `Kind.group`.
                          type: string
                      required:
                      - cluster
                      - count
                      - examples
                      - kind
                      type: object
                    type: array
                  token:
                    default: ""
                    description: >-
                      Names this very set. The annotation `weir.dev/approve-deletions` with it
                      releases them.
                    type: string
                type: object
              problems:
                default: []
                description: The first 20 problems.
                items:
                  description: Something that keeps copies from being as they should be.
                  properties:
                    cluster:
                      description: The cluster in which the problem is.
                      type: string
                    message:
                      description: The cause.
                      type: string
                    namespace:
                      description: The namespace in that cluster.
                      type: string
                    reason:
                      description: One word for the cause.
                      type: string
                    source:
                      description: >-
                        The source as `upstream/Kind/namespace/name`. Absent if a whole cluster or kind
                        is affected.
                      type: string
                  required:
                  - cluster
                  - message
                  - reason
                  type: object
                type: array
              sources:
                default: 0
                description: The objects that it selects.
                format: uint32
                minimum: 0.0
                type: integer
              synced:
                default: 0
                description: The copies that are as they should be.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: AddOn
        type: object
        x-kubernetes-validations:
        - message: "the name must be a DNS label: no dots, and at most 63 characters"
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addoninstallations.weir.dev
spec:
  group: weir.dev
  names:
    categories:
    - weir
    kind: AddOnInstallation
    plural: addoninstallations
    singular: addoninstallation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Applied')].status
      name: Applied
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: How one AddOn stands for one cluster. Weir writes it.
        properties:
          spec:
            description: Whose it is.
            properties:
              addOn:
                description: The `AddOn`.
                type: string
              cluster:
                description: The target.
                type: string
            required:
            - addOn
            - cluster
            type: object
          status:
            description: How far the steps are.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Applied` is true when every step is done, and `Ready` when every object is healthy too."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              contributions:
                default: []
                description: The objects that may have its fields, noted before it writes any.
                items:
                  description: One step's fields in one object.
                  properties:
                    apiVersion:
                      description: The object's.
                      type: string
                    cluster:
                      description: The member.
                      type: string
                    kind:
                      description: The object's.
                      type: string
                    name:
                      description: The object's.
                      type: string
                    namespace:
                      description: The object's.
                      type: string
                    step:
                      description: The step's id.
                      type: string
                  required:
                  - apiVersion
                  - cluster
                  - kind
                  - name
                  - step
                  type: object
                type: array
              footprint:
                default: []
                description: Where it may have objects, noted before it writes any.
                items:
                  description: One kind in one cluster.
                  properties:
                    cluster:
                      description: The member.
                      type: string
                    kind:
                      description: As `Kind.group`.
                      type: string
                  required:
                  - cluster
                  - kind
                  type: object
                type: array
              kubeletSubnets:
                description: "Set while kubelets' requests are approved: the subnets of their addresses, or empty for any."
                items:
                  type: string
                nullable: true
                type: array
              outputs:
                description: Those of the definition.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              steps:
                default: []
                description: In the order in which they run.
                items:
                  description: How far one step is.
                  properties:
                    id:
                      description: As in the definition.
                      type: string
                    message:
                      description: The cause.
                      type: string
                    reason:
                      description: One word for the cause.
                      type: string
                    state:
                      description: In a word.
                      enum:
                      - Failed
                      - Waiting
                      - Removing
                      - Unhealthy
                      - Ready
                      - Skipped
                      type: string
                  required:
                  - id
                  - state
                  type: object
                type: array
            type: object
        required:
        - spec
        title: AddOnInstallation
        type: object
    served: true
    storage: true
    subresources:
      status: {}

# LINSTOR and DRBD replicated storage, with its CSI driver. See docs/addons/linstor.md.
apiVersion: weir.dev/v1alpha1
kind: AddOnDefinition
metadata:
  name: linstor
spec:
  parameters:
    type: object
    required: [agentImage]
    properties:
      namespace:
        description: Holds all of it, and is made if it is missing. It cannot change while there are satellites.
        type: string
        default: piraeus-datastore
        maxLength: 63
        pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
      agentImage:
        description: Weir's own image, which runs `weir agent linstor`.
        type: string
        maxLength: 512
        pattern: '^[A-Za-z0-9][-A-Za-z0-9._:/@]*$'
      adoptNodes:
        description: Takes over the LINSTOR nodes that someone else has registered.
        type: boolean
        default: false
      abandon:
        description: Removes a satellite without waiting for its node to be evacuated.
        type: boolean
        default: false
      externalController:
        description: A LINSTOR controller that runs elsewhere. None is then installed.
        type: object
        required: [url]
        properties:
          # No `$`, which the kubelet would expand, and no `,`, which would make a list of it.
          url: {description: "Such as http://linstor.example.com:3370, with no user.", type: string, maxLength: 512, pattern: '^https?://([A-Za-z0-9][-A-Za-z0-9.]*|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?/?$'}
      nodeSelector: &nodeSelector
        description: Only the nodes with these labels.
        type: object
        default: {}
        additionalProperties: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'}
      nodeAffinity: &nodeAffinity
        description: Only the nodes that one of these terms matches, as in a pod's required affinity.
        type: object
        required: [nodeSelectorTerms]
        properties:
          nodeSelectorTerms:
            type: array
            minItems: 1
            items:
              type: object
              minProperties: 1
              properties:
                matchExpressions:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [key, operator]
                    properties:
                      key: &labelKey {type: string, maxLength: 317, pattern: '^([a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9][-A-Za-z0-9_.]*$'}
                      operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist, Gt, Lt]}
                      values: &values {type: array, default: [], items: {type: string}}
                matchFields:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [key, operator, values]
                    properties:
                      key: {type: string, enum: [metadata.name]}
                      operator: {type: string, enum: [In, NotIn]}
                      values: {type: array, minItems: 1, maxItems: 1, items: {type: string}}
      properties: &plainProperties
        description: LINSTOR properties. The last of a name wins.
        type: array
        default: []
        items:
          type: object
          required: [name, value]
          properties:
            name: &propertyName {type: string, minLength: 1, maxLength: 512}
            value: {type: string}
      linstorPassphraseSecret: &objectName
        description: The name of an object in the add-on's namespace.
        type: string
        maxLength: 253
        pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
      imagePullSecrets:
        description: Names of Secrets, for every ServiceAccount.
        type: array
        default: []
        maxItems: 16
        uniqueItems: true
        items: *objectName

      controller: &component
        description: One of the four workloads.
        type: object
        default: {}
        properties:
          enabled: {type: boolean, default: true}
          podTemplate: &podTemplate
            description: Merged into the workload's own.
            type: object
            default: {}
            properties:
              metadata: {type: object, x-kubernetes-preserve-unknown-fields: true}
              spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
      csiController: *component
      csiNode: *component
      highAvailabilityController: *component
      agent:
        description: The agent's workload.
        type: object
        default: {}
        properties:
          podTemplate: *podTemplate

      internalTLS:
        description: The controller's certificate towards the satellites. With neither source, the Secret is the user's.
        type: object
        properties:
          generate: &generate {description: Weir makes the CA and the certificates., type: boolean, default: false}
          certManager: &issuer
            description: The issuer of a Certificate.
            type: object
            required: [name]
            properties:
              name: *objectName
              kind: {type: string, maxLength: 63, pattern: '^[A-Za-z][A-Za-z0-9]*$'}
              group: *objectName
          secretName: *objectName
          caReference: &caReference
            description: Where the CA is, if not under `ca.crt` beside the certificate.
            type: object
            required: [name]
            properties:
              name: *objectName
              kind: {type: string, default: Secret, enum: [Secret, ConfigMap]}
              key: {type: string, default: ca.crt, maxLength: 253, pattern: '^[-A-Za-z0-9_.]+$'}
              optional: {type: boolean}
      apiTLS:
        description: The certificates of the REST API and its clients. With neither source, the Secrets are the user's.
        type: object
        properties:
          generate: *generate
          certManager: *issuer
          apiSecretName: *objectName
          clientSecretName: *objectName
          csiControllerSecretName: *objectName
          csiNodeSecretName: *objectName
          caReference: *caReference

      repository: &repository
        description: A registry and a path. At the top, it replaces the `base` of every image in `images`.
        type: string
        maxLength: 240
        pattern: '^[a-z0-9]([-a-z0-9._:/]*[a-z0-9])?$'
      images:
        description: Changes to the table of images, field by field.
        type: object
        default: {}
        properties:
          linstor-controller: &image
            type: object
            default: {}
            properties:
              base: *repository
              image: &imageName {type: string, maxLength: 128, pattern: '^[a-z0-9]([-a-z0-9._/]*[a-z0-9])?$'}
              tag: &tag {type: string, pattern: '^[A-Za-z0-9_][-A-Za-z0-9_.]{0,127}(@sha256:[0-9a-f]{64})?$'}
          linstor-csi: *image
          ha-controller: *image
          csi-attacher: *image
          csi-livenessprobe: *image
          csi-provisioner: *image
          csi-snapshotter: *image
          csi-resizer: *image
          csi-external-health-monitor-controller: *image
          csi-node-driver-registrar: *image
          linstor-satellite: &nodeImage
            type: object
            default: {}
            properties:
              base: *repository
              image: *imageName
              tag: *tag
              match:
                description: The first whose `osImage`, a regular expression, is found in the node's replaces `image`.
                type: array
                items:
                  type: object
                  required: [osImage, image]
                  properties:
                    osImage: {type: string, minLength: 1, maxLength: 512}
                    image: *imageName
                    precompiled: {type: boolean}
          drbd-module-loader: *nodeImage
          drbd-shutdown-guard: *nodeImage
          drbd-reactor: *nodeImage
          ktls-utils: *nodeImage

      satellites:
        description: Configurations. Those that select a node are merged in the order of their names.
        type: array
        default: []
        maxItems: 256
        items:
          type: object
          required: [name]
          properties:
            name: {type: string, maxLength: 253, pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'}
            nodeSelector: *nodeSelector
            nodeAffinity: *nodeAffinity
            podTemplate: *podTemplate
            ipFamilies: {type: array, uniqueItems: true, items: {type: string, enum: [IPv4, IPv6]}}
            internalTLS:
              type: object
              properties:
                generate: *generate
                certManager: *issuer
                secretName: *objectName
                caReference: *caReference
                tlsHandshakeDaemon: {description: "Runs tlshd, for DRBD's own TLS.", type: boolean, default: false}
            properties: &nodeProperties
              description: LINSTOR properties, each with one of `value`, `valueFrom` and `expandFrom`.
              type: array
              default: []
              items:
                type: object
                required: [name]
                properties:
                  name: *propertyName
                  value: {type: string}
                  optional: {description: Leaves it out where the node lacks the field of `valueFrom`., type: boolean, default: false}
                  valueFrom:
                    type: object
                    required: [nodeFieldRef]
                    properties:
                      nodeFieldRef: {description: "Such as metadata.name or metadata.labels['KEY'].", type: string, pattern: "^metadata\\.(name|(labels|annotations)\\['[^'*]+'\\])$"}
                  expandFrom:
                    type: object
                    required: [nodeFieldRef]
                    properties:
                      nodeFieldRef: {description: "Such as metadata.labels['example.com/*'].", type: string, pattern: "^metadata\\.(labels|annotations)\\['[^'*]*\\*'\\]$"}
                      nameTemplate: {type: string, minLength: 1}
                      valueTemplate: {type: string, default: $2}
                      delimiter: {type: string}
            storagePools:
              description: Pools, each of exactly one type.
              type: array
              default: []
              items:
                type: object
                required: [name]
                properties:
                  name: {type: string, minLength: 3, maxLength: 48, pattern: '^[A-Za-z][-A-Za-z0-9_]*[A-Za-z0-9]$'}
                  properties: *nodeProperties
                  lvmPool:
                    type: object
                    properties:
                      volumeGroup: &lvmName {type: string, maxLength: 127, pattern: '^[A-Za-z0-9_+][-A-Za-z0-9_+.]*$'}
                  lvmThinPool:
                    type: object
                    properties: {volumeGroup: *lvmName, thinPool: *lvmName}
                  zfsPool: &zfsPool
                    type: object
                    properties:
                      zPool: {type: string, maxLength: 200, pattern: '^[A-Za-z][-A-Za-z0-9_.:]*(/[A-Za-z0-9_][-A-Za-z0-9_.:]*)*$'}
                  zfsThinPool: *zfsPool
                  filePool: &filePool
                    type: object
                    properties:
                      # No `..`, and no `:`, which parts the folders in a variable.
                      directory: {description: An absolute path., type: string, maxLength: 1024, pattern: '^(/\.?[-A-Za-z0-9_+@][-A-Za-z0-9_+@.]*)+$'}
                  fileThinPool: *filePool
                  source:
                    type: object
                    required: [hostDevices]
                    properties:
                      hostDevices:
                        description: Disks that are initialised if the pool is missing.
                        type: array
                        minItems: 1
                        uniqueItems: true
                        items: {description: Such as /dev/sdb., type: string, maxLength: 1024, pattern: '^/dev(/[A-Za-z0-9_][-A-Za-z0-9_.:+@=#]*)+$'}

      nodeConnections:
        description: Rules for pairs of nodes. A later one wins.
        type: array
        default: []
        maxItems: 256
        items:
          type: object
          properties:
            selector:
              type: array
              default: []
              items:
                type: object
                required: [matchLabels]
                properties:
                  matchLabels:
                    type: array
                    items:
                      type: object
                      required: [key]
                      properties:
                        key: *labelKey
                        op: {type: string, default: Exists, enum: [Exists, DoesNotExist, In, NotIn, Same, NotSame]}
                        values: *values
            properties: *plainProperties
            paths:
              type: array
              default: []
              items:
                type: object
                required: [name, interface]
                properties:
                  name: &linstorName {type: string, maxLength: 48, pattern: '^[A-Za-z0-9_][-A-Za-z0-9_]*$'}
                  interface: *linstorName

  steps:
  # ---- Tables

  - id: defaults
    value:
      properties:
        DrbdOptions/AutoEvictAllowEviction: "false"
        DrbdOptions/Net/rr-conflict: retry-connect
        DrbdOptions/Resource/on-no-data-accessible: suspend-io
        DrbdOptions/Resource/on-suspended-primary-outdated: force-secondary
        DrbdOptions/auto-quorum: suspend-io
      nodeProperties:
      - {name: Aux/topology/linbit.com/hostname, optional: false, valueFrom: {nodeFieldRef: metadata.name}}
      - {name: Aux/topology/kubernetes.io/hostname, optional: false, valueFrom: {nodeFieldRef: "metadata.labels['kubernetes.io/hostname']"}}
      - {name: Aux/topology/topology.kubernetes.io/region, optional: true, valueFrom: {nodeFieldRef: "metadata.labels['topology.kubernetes.io/region']"}}
      - {name: Aux/topology/topology.kubernetes.io/zone, optional: true, valueFrom: {nodeFieldRef: "metadata.labels['topology.kubernetes.io/zone']"}}
      providers: {lvmPool: LVM, lvmThinPool: LVM_THIN, zfsPool: ZFS, zfsThinPool: ZFS_THIN, filePool: FILE, fileThinPool: FILE_THIN}
      images:
        linstor-controller: &server {base: &piraeus quay.io/piraeusdatastore, image: piraeus-server, tag: v1.29.1}
        linstor-csi: {base: *piraeus, image: piraeus-csi, tag: v1.6.3}
        ha-controller: {base: *piraeus, image: piraeus-ha-controller, tag: v1.2.1}
        csi-attacher: {base: &sig registry.k8s.io/sig-storage, image: csi-attacher, tag: v4.7.0}
        csi-livenessprobe: {base: *sig, image: livenessprobe, tag: v2.14.0}
        csi-provisioner: {base: *sig, image: csi-provisioner, tag: v5.1.0}
        csi-snapshotter: {base: *sig, image: csi-snapshotter, tag: v8.1.0}
        csi-resizer: {base: *sig, image: csi-resizer, tag: v1.12.0}
        csi-external-health-monitor-controller: {base: *sig, image: csi-external-health-monitor-controller, tag: v0.13.0}
        csi-node-driver-registrar: {base: *sig, image: csi-node-driver-registrar, tag: v2.12.0}
      nodeImages:
        linstor-satellite: *server
        drbd-reactor: {base: *piraeus, image: drbd-reactor, tag: v1.4.1}
        drbd-shutdown-guard: {base: *piraeus, image: drbd-shutdown-guard, tag: v1.0.0}
        ktls-utils: {base: *piraeus, image: ktls-utils, tag: v0.11}
        drbd-module-loader:
          base: *piraeus
          image: drbd9-noble
          tag: v9.2.11
          match:
          - {osImage: 'Red Hat Enterprise Linux CoreOS 41[3-9]', image: drbd9-almalinux9}
          - {osImage: 'Red Hat Enterprise Linux CoreOS', image: drbd9-almalinux8}
          - {osImage: '(Red Hat Enterprise Linux( Server)?|CentOS Linux) 7\b', image: drbd9-centos7}
          - {osImage: '(Red Hat Enterprise Linux|AlmaLinux|Rocky Linux|Oracle Linux Server|CentOS Linux) 8\b', image: drbd9-almalinux8}
          - {osImage: '(Red Hat Enterprise Linux|AlmaLinux|Rocky Linux|Oracle Linux Server) 9\b', image: drbd9-almalinux9}
          - {osImage: 'Ubuntu 18\.04', image: drbd9-bionic}
          - {osImage: 'Ubuntu 20\.04', image: drbd9-focal}
          - {osImage: 'Ubuntu 22\.04', image: drbd9-jammy}
          - {osImage: 'Ubuntu 24\.04', image: drbd9-noble}
          - {osImage: 'Debian GNU/Linux 10', image: drbd9-buster}
          - {osImage: 'Debian GNU/Linux 11', image: drbd9-bullseye}
          - {osImage: 'Debian GNU/Linux 12', image: drbd9-bookworm}

  - id: image
    value: >-
      ${toMap(defaults.images.map(name, cel.bind(it, merge(defaults.images[name], params.images[name]),
        [name, params.?repository.orValue(it.base) + '/' + it.image + ':' + it.tag])))}

  - id: hasController
    value: ${params.controller.enabled && !has(params.externalController)}

  - id: controllerUrl
    value: >-
      ${has(params.externalController) ? params.externalController.url
        : has(params.apiTLS) ? 'https://linstor-controller:3371' : 'http://linstor-controller:3370'}

  - id: components
    value: [linstor-controller, linstor-csi-controller, linstor-csi-node, ha-controller, linstor-satellite, linstor-agent]

  # Each component's selector, and its objects' labels. No pod has the version, so a new one restarts only what it changes.
  - id: selectors
    value: >-
      ${toMap(components.map(name, [name, {
        'app.kubernetes.io/name': 'piraeus-datastore', 'app.kubernetes.io/instance': addon.name, 'app.kubernetes.io/component': name}]))}

  - id: version
    value: "${params.images['linstor-controller'].?tag.orValue(defaults.images['linstor-controller'].tag).split('@')[0]}"

  - id: labels
    value: >-
      ${toMap(components.map(name, [name, merge(selectors[name], {
        'app.kubernetes.io/managed-by': 'weir',
        'app.kubernetes.io/version': version.matches('^[A-Za-z0-9](.{0,61}[A-Za-z0-9])?$') ? version : null})]))}

  # ---- What the schema cannot check. A failure stops every write, but must not hold up a removal.

  # The satellites that are there, wanted or not.
  - id: installed
    read: {apiVersion: apps/v1, kind: DaemonSet, selector: {matchLabels: "${selectors['linstor-satellite']}"}}

  - id: checks
    when: ${!addon.removing}
    value:
    - >-
      ${installed.all(it, it.metadata.namespace == params.namespace
        || fail('namespace cannot change from ' + it.metadata.namespace + ' while satellites are there'))}
    - >-
      ${['internalTLS', 'apiTLS'].filter(name, name in params).all(name, !params[name].generate || size(params[name]) == 1
        || fail(name + '.generate goes with no other field'))}
    - >-
      ${hasController || !params.?apiTLS.?generate.orValue(false)
        || fail('apiTLS.generate needs the controller of this add-on, as no other trusts its CA')}
    - >-
      ${!has(params.apiTLS) || controllerUrl.startsWith('https:') || fail('with apiTLS, externalController.url must be https')}
    - >-
      ${params.nodeConnections.all(rule, rule.selector.all(term, term.matchLabels.all(it,
        (it.op in ['In', 'NotIn']) == (size(it.values) > 0)
        || fail('nodeConnections: ' + it.op + ' on ' + it.key + (size(it.values) > 0 ? ' takes no values' : ' needs values')))))}
    - >-
      ${params.nodeConnections.all(rule, size(rule.paths.map(it, it.name).distinct()) == size(rule.paths)
        || fail('nodeConnections: two paths of one rule have the same name'))}

  # ---- The nodes. Each item has the node's name as its key, and its labels, for the AddOn's overrides.

  - id: allNodes
    when: ${!addon.removing}
    after: [checks]
    read: {apiVersion: v1, kind: Node, selector: {matchLabels: "${params.nodeSelector}"}}

  # This is all that is used of a Node, so a heartbeat wakes nothing.
  - id: facts
    forEach: {in: "${allNodes}", as: node, key: "${node.metadata.name}"}
    value:
      metadata:
        name: ${node.metadata.name}
        labels: ${node.metadata.?labels.orValue({})}
        annotations: ${node.metadata.?annotations.orValue({})}
      osImage: ${node.?status.?nodeInfo.?osImage.orValue('')}
      # The first configuration, with no name, is the cluster's own.
      configurations: >-
        ${[{'name': '', 'nodeSelector': {}, ?'nodeAffinity': params.?nodeAffinity,
            'properties': defaults.nodeProperties, 'storagePools': [], 'podTemplate': {}}]
          + params.satellites.sortBy(it, it.name)}

  # For each node, since an override may give one other parameters.
  - id: configurationChecks
    forEach: {in: "${facts}", as: node, key: "${node.metadata.name}"}
    value:
    - >-
      ${size(node.configurations.map(c, c.name).distinct()) == size(node.configurations)
        || fail('satellites: two configurations have the same name')}
    - >-
      ${node.configurations.all(c, size(c.storagePools.map(p, p.name).distinct()) == size(c.storagePools)
        || fail('satellites: two pools of ' + c.name + ' have the same name'))}
    - >-
      ${node.configurations.all(c, c.storagePools.all(p, size(defaults.providers.filter(field, field in p)) == 1
        || fail('satellites: the pool ' + p.name + ' of ' + c.name + ' needs exactly one of ' + defaults.providers.map(f, f).join(', '))))}
    - >-
      ${node.configurations.all(c, c.storagePools.all(p, !has(p.source) || !(has(p.filePool) || has(p.fileThinPool))
        || fail('satellites: the pool ' + p.name + ' of ' + c.name + ' is made of files, and takes no source')))}
    - >-
      ${node.configurations.map(c, c.properties + c.storagePools.map(p, p.properties).flatten()).flatten().all(p,
        size(['value', 'valueFrom', 'expandFrom'].filter(field, field in p)) != 1
          ? fail('satellites: the property ' + p.name + ' needs exactly one of value, valueFrom and expandFrom')
        : has(p.expandFrom) && has(p.expandFrom.nameTemplate) && has(p.expandFrom.delimiter)
          ? fail('satellites: the property ' + p.name + ' has both a nameTemplate and a delimiter')
        : true)}
    - >-
      ${node.configurations.map(c, c.?nodeAffinity.?nodeSelectorTerms.orValue([])).flatten()
        .map(term, term.?matchExpressions.orValue([])).flatten().all(e,
          (e.operator in ['Gt', 'Lt'] ? size(e.values) == 1 && e.values[0].matches('^-?[0-9]{1,18}$')
            : (e.operator in ['In', 'NotIn']) == (size(e.values) > 0))
          || fail('nodeAffinity: the values of ' + e.key + ' do not suit ' + e.operator))}
    - >-
      ${node.configurations.filter(c, has(c.internalTLS)).all(c,
        c.internalTLS.generate && size(c.internalTLS) > 2
          ? fail('satellites: internalTLS.generate of ' + c.name + ' goes with no Secret, issuer or CA')
        : hasController && !has(params.internalTLS)
          ? fail('satellites: ' + c.name + ' has internalTLS, so the controller needs internalTLS too')
        : c.internalTLS.generate != (hasController && params.internalTLS.generate)
          ? fail('satellites: ' + c.name + ' and the controller must both have internalTLS.generate, or neither')
        : true)}

  - id: matched
    after: [configurationChecks]
    forEach: {in: "${facts}", as: node, key: "${node.metadata.name}"}
    value:
      metadata: ${node.metadata}
      osImage: ${node.osImage}
      configurations: >-
        ${cel.bind(own, node.metadata.labels, node.configurations.filter(c,
          c.nodeSelector.all(key, key in own && own[key] == c.nodeSelector[key])
          && (!has(c.nodeAffinity) || c.nodeAffinity.nodeSelectorTerms.exists(term,
            term.?matchFields.orValue([]).all(e, (node.metadata.name in e.values) == (e.operator == 'In'))
            && term.?matchExpressions.orValue([]).all(e,
              !(e.key in own) ? e.operator in ['NotIn', 'DoesNotExist']
              : e.operator in ['Exists', 'DoesNotExist'] ? e.operator == 'Exists'
              : e.operator in ['In', 'NotIn'] ? (own[e.key] in e.values) == (e.operator == 'In')
              : own[e.key].matches('^-?[0-9]{1,18}$')
                && (e.operator == 'Gt' ? int(own[e.key]) > int(e.values[0]) : int(own[e.key]) < int(e.values[0])))))))}

  # Of a name, the last property or pool wins whole.
  - id: merged
    forEach: {in: "${matched.filter(n, n.configurations.exists(c, c.name == ''))}", as: node, key: "${node.metadata.name}"}
    value:
      metadata: ${node.metadata}
      properties: >-
        ${cel.bind(all, toMap(node.configurations.map(c, c.properties).flatten().map(p, [p.name, p])), all.map(name, all[name]))}
      pools: >-
        ${cel.bind(all, toMap(node.configurations.map(c, c.storagePools).flatten().map(p, [p.name, p])), all.map(name, all[name]))}
      podTemplates: ${node.configurations.map(c, c.podTemplate)}
      tls: ${node.configurations.filter(c, has(c.internalTLS)).map(c, c.internalTLS).reverse()[?0]}
      ipFamilies: ${node.configurations.filter(c, has(c.ipFamilies)).map(c, c.ipFamilies).reverse()[?0].orValue([])}
      images: >-
        ${toMap(defaults.nodeImages.map(name, cel.bind(it, merge(defaults.nodeImages[name], params.images[name]),
          [name, merge(it, it.?match.orValue([]).filter(m, node.osImage.matches(m.osImage))[?0].orValue({}))])))}

  - id: nodes
    forEach: {in: "${merged}", as: node, key: "${node.metadata.name}"}
    value:
      metadata: {name: "${node.metadata.name}", labels: "${node.metadata.labels}"}
      # Ends its objects' names. The step `registered` does the same.
      suffix: "${size(node.metadata.name) > 200 ? sha256(node.metadata.name) : node.metadata.name}"
      selector: "${merge(selectors['linstor-satellite'], {'piraeus.io/linstor-satellite': sha256(node.metadata.name).substring(0, 32)})}"
      podTemplates: ${node.podTemplates}
      tls: ${node.?tls}
      ipFamilies: ${node.ipFamilies}
      images: >-
        ${toMap(node.images.map(name, cel.bind(it, node.images[name],
          [name, params.?repository.orValue(it.base) + '/' + it.image + ':' + it.tag])))}
      isPrecompiled: ${node.images['drbd-module-loader'].?precompiled.orValue(false)}
      pools: >-
        ${node.pools.map(p, cel.bind(field, defaults.providers.filter(f, f in p)[0], cel.bind(thin, p[field].?thinPool.orValue(p.name), {
          'name': p.name,
          'provider': defaults.providers[field],
          'devices': p.?source.?hostDevices.orValue([]),
          'backing': field == 'lvmPool' ? p[field].?volumeGroup.orValue(p.name)
            : field == 'lvmThinPool' ? p[field].?volumeGroup.orValue('linstor_' + thin) + '/' + thin
            : field.startsWith('zfs') ? p[field].?zPool.orValue(p.name)
            : p[field].?directory.orValue('/var/lib/linstor-pools/' + p.name)})))}
      # For the node, and then for each pool: each property, with the node's fields that it names as [key, value].
      sources: >-
        ${([node.properties] + node.pools.map(p, p.properties)).map(all, all.map(p,
          cel.bind(ref, (has(p.expandFrom) ? p.expandFrom.nodeFieldRef : p.?valueFrom.?nodeFieldRef.orValue('')).split("'"),
          cel.bind(fields, ref[0] == 'metadata.labels[' ? node.metadata.labels : node.metadata.annotations, {
            'property': p,
            'found': has(p.value) ? [['', p.value]]
              : size(ref) == 1 ? [['', node.metadata.name]]
              : has(p.valueFrom) ? fields.filter(k, k == ref[1]).map(k, [k, fields[k]])
              : fields.filter(k, k.startsWith(ref[1].replace('*', ''))).map(k, [k.substring(size(ref[1]) - 1), fields[k]])}))))}
      checks:
      - >-
        ${cel.bind(all, node.pools.map(p, p.?source.?hostDevices.orValue([])).flatten(),
          all.all(device, size(all.filter(it, it == device)) == 1 || fail('two pools of the node have the device ' + device)))}
      - >-
        ${size(node.pools.map(p, p.name.lowerAscii()).distinct()) == size(node.pools)
          || fail('the names of two pools of the node differ only in case, which LINSTOR ignores')}

  - id: resolved
    forEach: {in: "${nodes}", as: node, key: "${node.metadata.name}"}
    value:
      node: ${node}
      properties: >-
        ${node.sources.map(all, toMap(all.map(s, cel.bind(p, s.property,
          !has(p.expandFrom) ? (size(s.found) > 0 ? [[p.name, s.found[0][1]]] : p.optional ? [] : [[p.name, '']])
          : has(p.expandFrom.nameTemplate) ? s.found.map(f, [
              p.name + p.expandFrom.nameTemplate.replace('$1', f[0]).replace('$2', f[1]),
              p.expandFrom.valueTemplate.replace('$1', f[0]).replace('$2', f[1])])
          : [[p.name, s.found.map(f, p.expandFrom.valueTemplate.replace('$1', f[0]).replace('$2', f[1]))
              .join(p.expandFrom.?delimiter.orValue(''))]])).flatten()))}

  # ---- What the agent is to make of LINSTOR

  - id: home
    apply:
      object: {apiVersion: v1, kind: Namespace, metadata: {name: "${params.namespace}"}}

  - id: setupKind
    apply:
      object:
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: linstorsetups.linstor.weir.dev}
        spec:
          group: linstor.weir.dev
          scope: Namespaced
          names: {kind: LinstorSetup, listKind: LinstorSetupList, plural: linstorsetups, singular: linstorsetup}
          versions:
          - name: v1alpha1
            served: true
            storage: true
            subresources: {status: {}}
            additionalPrinterColumns:
            - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
            - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
            - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
            schema:
              openAPIV3Schema:
                description: What `weir agent linstor` keeps in LINSTOR. The add-on writes it.
                type: object
                properties:
                  spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  status: {type: object, x-kubernetes-preserve-unknown-fields: true}

  - id: pairKeys
    value: ${params.nodeConnections.map(rule, rule.selector).flatten().map(term, term.matchLabels).flatten().map(it, it.key).distinct()}

  - id: setupNodes
    forEach: {in: "${resolved}", as: entry, key: "${entry.node.metadata.name}"}
    value:
      name: ${entry.node.metadata.name}
      labels: ${cel.bind(own, entry.node.metadata.labels, toMap(pairKeys.filter(key, key in own).map(key, [key, own[key]])))}
      properties: ${entry.properties[0]}
      tls: ${has(entry.node.tls)}
      ipFamilies: ${entry.node.ipFamilies}
      pools: "${lists.range(size(entry.node.pools)).map(i, merge(entry.node.pools[i], {'properties': entry.properties[i + 1]}))}"

  # A misspelt selector would take the controller and the CSI driver from every volume.
  - id: someNodes
    when: ${!addon.removing}
    value: >-
      ${size(setupNodes) > 0 || size(installed) == 0 || params.abandon
        || fail('no node is selected, though satellites are there: mend nodeSelector or nodeAffinity, or delete the AddOn')}

  # It has no `readyWhen`: the satellites follow it, and the agent needs their pods first.
  - id: setup
    after: [setupKind]
    apply:
      object:
        apiVersion: linstor.weir.dev/v1alpha1
        kind: LinstorSetup
        metadata: {name: linstor, namespace: "${home.metadata.name}", labels: "${labels['linstor-agent']}"}
        spec:
          owner: ${addon.name}.${target.name}
          adoptNodes: ${params.adoptNodes}
          properties: "${addon.removing ? {} : merge(defaults.properties, toMap(params.properties.map(p, [p.name, p.value])))}"
          nodes: "${addon.removing ? [] : setupNodes}"
          connections: >-
            ${addon.removing ? [] : params.nodeConnections.map(rule,
              {'selector': rule.selector, 'paths': rule.paths, 'properties': toMap(rule.properties.map(p, [p.name, p.value]))})}

  - id: registered
    value:
      isKnown: >-
        ${setup.?status.?nodes.hasValue() && setup.status.?observedGeneration.orValue(-1) == setup.metadata.?generation.orValue(0)}
      isSettled: >-
        ${setup.?status.?conditions.orValue([]).exists(c,
          c.type == 'Configured' && c.status == 'True' && c.observedGeneration == setup.metadata.?generation.orValue(0))}
      suffixes: "${setup.?status.?nodes.orValue([]).map(name, size(name) > 200 ? sha256(name) : name)}"
      remark: ${setup.?status.?conditions.orValue([]).filter(c, c.type == 'Ready' && c.message != '').map(c, c.message)[?0].orValue('it has not answered')}

  - id: configured
    value:
      generation: ${setup.metadata.?generation}
      conditions: ${setup.?status.?conditions.orValue([])}
    readyWhen: ${self.conditions.exists(c, c.type == 'Ready' && c.status == 'True' && c.observedGeneration == self.generation)}
    waitsFor: "the agent: ${registered.remark}"

  # ---- Accounts and their rights

  - id: identities
    value:
    - name: linstor-controller
      component: linstor-controller
      isWanted: ${hasController}
      clusterRules:  # Its database.
      - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: &all [get, list, watch, create, update, patch, delete]}
      - {apiGroups: [internal.linstor.linbit.com], resources: ["*"], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
      rules:
      - &leases {apiGroups: [coordination.k8s.io], resources: [leases], verbs: *all}
      - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch]}  # A backup before each migration.
    - name: linstor-csi-controller
      component: linstor-csi-controller
      isWanted: ${params.csiController.enabled}
      clusterRules:
      - {apiGroups: [""], resources: [nodes, pods], verbs: &read [get, list, watch]}
      - {apiGroups: [""], resources: [secrets], verbs: [get, list]}
      - {apiGroups: [""], resources: [events], verbs: [get, list, watch, create, update, patch]}
      - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, patch, delete]}
      - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
      - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [patch]}
      - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses], verbs: *read}
      - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, patch]}
      - {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotclasses, volumesnapshots], verbs: *read}
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [get, list, watch, update, patch]}
      - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents/status], verbs: [update, patch]}
      rules:
      - *leases
      - {apiGroups: [storage.k8s.io], resources: [csistoragecapacities], verbs: *all}
      - {apiGroups: [""], resources: [pods], verbs: [get]}
      - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
    - name: linstor-csi-node
      component: linstor-csi-node
      isWanted: ${params.csiNode.enabled}
      rules:
      - &openShift {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
    - name: ha-controller
      component: ha-controller
      isWanted: ${params.highAvailabilityController.enabled}
      clusterRules:
      - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update, patch]}
      - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
      - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
      - {apiGroups: [""], resources: [persistentvolumes], verbs: *read}
      - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, delete]}
      - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
      rules: [*openShift]
    - name: satellite
      component: linstor-satellite
      isWanted: true
      rules: [*openShift]
    - name: linstor-agent
      component: linstor-agent
      isWanted: true
      clusterRules:
      - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, patch]}
      rules:
      - {apiGroups: [linstor.weir.dev], resources: [linstorsetups], verbs: *read}
      - {apiGroups: [linstor.weir.dev], resources: [linstorsetups/status], verbs: [patch]}
      - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch, delete]}

  - id: accounts
    forEach: &identities {in: "${identities.filter(it, it.isWanted)}", as: identity, key: "account/${identity.name}"}
    apply:
      object:
        apiVersion: v1
        kind: ServiceAccount
        metadata: &identityMetadata
          name: ${identity.name}
          namespace: ${home.metadata.name}
          labels: ${labels[identity.component]}
        imagePullSecrets: "${size(params.imagePullSecrets) > 0 ? params.imagePullSecrets.map(name, {'name': name}) : null}"

  - id: roles
    forEach: *identities
    apply:
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: *identityMetadata
        rules: ${identity.rules}

  - id: roleBindings
    after: [accounts, roles]
    forEach: *identities
    apply:
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: *identityMetadata
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "${identity.name}"}
        subjects: &subjects
        - {kind: ServiceAccount, name: "${identity.name}", namespace: "${params.namespace}"}

  - id: clusterRoles
    forEach: &clusterIdentities {in: "${identities.filter(it, it.isWanted && has(it.clusterRules))}", as: identity, key: "account/${identity.name}"}
    apply:
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: &clusterIdentityMetadata {name: "${identity.name}", labels: "${labels[identity.component]}"}
        rules: ${identity.clusterRules}

  - id: clusterRoleBindings
    after: [accounts, clusterRoles]
    forEach: *clusterIdentities
    apply:
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: *clusterIdentityMetadata
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "${identity.name}"}
        subjects: *subjects

  # ---- TLS. A holder is whoever has one certificate: its `name` is its Certificate's, and its keys' in a generated Secret.

  - id: clusterHolders
    value:
    - key: tls/internal
      name: linstor-controller-internal-tls
      component: linstor-controller
      pki: linstor-internal-pki
      tls: "${hasController ? params.?internalTLS : null}"
      secretName: ${params.?internalTLS.?secretName}
      usage: client
      names: [linstor-controller]
    - key: tls/api
      name: linstor-api-tls
      component: linstor-controller
      pki: linstor-api-pki
      tls: "${hasController ? params.?apiTLS : null}"
      secretName: ${params.?apiTLS.?apiSecretName}
      usage: server
      names: [linstor-controller, "linstor-controller.${params.namespace}", "linstor-controller.${params.namespace}.svc"]
    - key: tls/client
      name: linstor-client-tls
      component: linstor-agent
      pki: linstor-api-pki
      tls: ${params.?apiTLS}
      secretName: ${params.?apiTLS.?clientSecretName}
      usage: client
      names: [linstor-client]
    - key: tls/csi-controller
      name: linstor-csi-controller-tls
      component: linstor-csi-controller
      pki: linstor-api-pki
      tls: "${params.csiController.enabled ? params.?apiTLS : null}"
      secretName: ${params.?apiTLS.?csiControllerSecretName}
      usage: client
      names: [linstor-csi-controller]
    - key: tls/csi-node
      name: linstor-csi-node-tls
      component: linstor-csi-node
      pki: linstor-api-pki
      tls: "${params.csiNode.enabled ? params.?apiTLS : null}"
      secretName: ${params.?apiTLS.?csiNodeSecretName}
      usage: client
      names: [linstor-csi-node]

  - id: nodeHolders
    forEach: {in: "${nodes.filter(n, has(n.tls))}", as: node, key: "${node.metadata.name}"}
    value:
      metadata: ${node.metadata}
      key: ${node.metadata.name}
      name: linstor-satellite.${node.suffix}
      component: linstor-satellite
      pki: linstor-internal-pki
      tls: ${node.tls}
      secretName: ${node.tls.?secretName.orValue(node.suffix + '-tls')}
      usage: server
      names: ["${node.metadata.name}"]

  - id: holders
    value: ${clusterHolders.filter(it, has(it.tls)) + nodeHolders}

  - id: issued
    value: ${holders.filter(it, has(it.tls.certManager))}

  - id: issuedChecks
    when: ${!addon.removing}
    value: >-
      ${cel.bind(names, issued.map(it, it.?secretName.orValue(it.name)), size(toMap(names.map(it, [it, true]))) == size(names)
        || fail('two Certificates would write one Secret: give each its own name, or leave the names out'))}

  - id: certificates
    when: ${size(issued) > 0}
    after: [issuedChecks]
    forEach: {in: "${issued}", as: holder, key: "${holder.key}"}
    apply:
      object:
        apiVersion: cert-manager.io/v1
        kind: Certificate
        metadata: {name: "${holder.name}", namespace: "${home.metadata.name}", labels: "${labels[holder.component]}"}
        spec:
          secretName: ${holder.?secretName.orValue(holder.name)}
          issuerRef: ${holder.tls.certManager}
          commonName: "${size(holder.names[0]) <= 64 ? holder.names[0] : null}"
          dnsNames: ${holder.names}
          usages: ["${holder.usage} auth"]

  # A satellite that is no longer wanted keeps its generated certificate for as long as it is there.
  - id: lingering
    value: >-
      ${cel.bind(wanted, toMap(nodeHolders.filter(it, it.tls.generate).map(it, [it.name, true])),
        installed.filter(it, 'linstor.weir.dev/generated-for' in it.metadata.?annotations.orValue({}) && !(it.metadata.name in wanted))
          .map(it, {'name': it.metadata.name, 'pki': 'linstor-internal-pki', 'usage': 'server',
            'names': [it.metadata.annotations['linstor.weir.dev/generated-for']]}))}

  - id: leaves
    value: ${holders.filter(it, it.tls.generate) + lingering}

  - id: generated
    forEach: {in: "${leaves.map(it, it.pki).distinct()}", as: pki, key: "tls/${pki}"}
    generate:
      secretName: ${pki}
      namespace: ${home.metadata.name}
      labels: ${labels['linstor-controller']}
      ca: {commonName: "${pki}"}
      certificates: >-
        ${leaves.filter(it, it.pki == pki).map(it, {
          'commonName': size(it.names[0]) <= 64 ? it.names[0] : 'linstor-satellite',
          'certificate': it.name + '.crt', 'key': it.name + '.key', 'usages': [it.usage], 'names': it.names})}

  - id: issues
    value:
      generated: ${toMap(generated.map(it, [it.secretName, it.certificates]))}
      revisions: ${toMap(certificates.map(it, [it.metadata.name, it.?status.?revision.orValue(1)]))}

  # Where each holder's three files are, and what changes when its certificate does.
  - id: files
    forEach: {in: "${holders}", as: holder, key: "${holder.key}"}
    value:
      key: ${holder.key}
      secret: "${holder.tls.generate ? holder.pki : holder.?secretName.orValue(holder.name)}"
      stem: "${holder.tls.generate ? holder.name : 'tls'}"
      ca: ${holder.tls.?caReference}
      revision: >-
        ${holder.tls.generate ? sha256(issues.generated[holder.pki][holder.name + '.crt']) : issues.revisions[?holder.name].orValue(0)}

  - id: mountable
    forEach: {in: "${files}", as: it, key: "${it.key}"}
    value:
    - ${it.key}
    - revision: ${it.revision}
      projected:
        sources:
        - secret:
            name: ${it.secret}
            items:
            - {key: "${it.stem}.crt", path: tls.crt}
            - {key: "${it.stem}.key", path: tls.key}
        - "${it.?ca.?kind.orValue('') == 'ConfigMap' ? 'configMap' : 'secret'}":
            name: ${it.?ca.?name.orValue(it.secret)}
            optional: ${it.?ca.?optional}
            items:
            - {key: "${it.?ca.?key.orValue('ca.crt')}", path: ca.crt}

  - id: tls
    value: ${toMap(mountable)}

  - id: csiVariables
    forEach: {in: "${files.filter(it, it.key.startsWith('tls/csi-'))}", as: it, key: "${it.key}"}
    value:
    - ${it.key}
    - - name: LS_ROOT_CA
        valueFrom:
          "${it.?ca.?kind.orValue('') == 'ConfigMap' ? 'configMapKeyRef' : 'secretKeyRef'}":
            name: ${it.?ca.?name.orValue(it.secret)}
            key: ${it.?ca.?key.orValue('ca.crt')}
            optional: ${it.?ca.?optional}
      - {name: LS_USER_CERTIFICATE, valueFrom: {secretKeyRef: {name: "${it.secret}", key: "${it.stem}.crt"}}}
      - {name: LS_USER_KEY, valueFrom: {secretKeyRef: {name: "${it.secret}", key: "${it.stem}.key"}}}

  # ---- What the pods have in common

  - id: parts
    value:
      confined: &confined {readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
      javaOptions: {name: JAVA_OPTS, value: -Djdk.tls.acknowledgeCloseNotify=true}
      controllers: {name: LS_CONTROLLERS, value: "${controllerUrl}"}
      drbdTaints:
      - &lostQuorum {key: drbd.linbit.com/lost-quorum, effect: NoSchedule}
      - &ioError {key: drbd.linbit.com/force-io-error, effect: NoSchedule}
      daemonTaints:
      - *lostQuorum
      - *ioError
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, effect: NoSchedule}
      failover:
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      placement:
        spec:
          enableServiceLinks: false
          nodeSelector: "${size(params.nodeSelector) > 0 ? params.nodeSelector : null}"
          affinity: >-
            ${has(params.nodeAffinity) ? {'nodeAffinity': {'requiredDuringSchedulingIgnoredDuringExecution': params.nodeAffinity}} : null}

  # ---- The controller

  - id: controllerFiles
    value:
      database: |
        [db]
        connection_url = "k8s"
      https: |

        [https]
        enabled = true
        keystore = "/etc/linstor/https/keystore.jks"
        keystore_password = "linstor"
        truststore = "/etc/linstor/https/truststore.jks"
        truststore_password = "linstor"
      client: |
        [global]
        controllers = https://linstor-controller:3371
        cafile = /etc/linstor/client/ca.crt
        certfile = /etc/linstor/client/tls.crt
        keyfile = /etc/linstor/client/tls.key

  - id: controllerConfig
    when: ${hasController}
    apply:
      object:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: linstor-controller-config, namespace: "${home.metadata.name}", labels: "${labels['linstor-controller']}"}
        data:
          linstor.toml: "${controllerFiles.database + (has(params.apiTLS) ? controllerFiles.https : '')}"
          linstor-client.conf: "${has(params.apiTLS) ? controllerFiles.client : null}"

  - id: controllerService
    when: ${hasController}
    apply:
      object:
        apiVersion: v1
        kind: Service
        metadata: &controllerMetadata {name: linstor-controller, namespace: "${home.metadata.name}", labels: "${labels['linstor-controller']}"}
        spec:
          ipFamilyPolicy: PreferDualStack
          selector: ${selectors['linstor-controller']}
          ports:
          - {name: api, port: 3370, targetPort: 3370, protocol: TCP}
          - "${has(params.apiTLS) ? {'name': 'secure-api', 'port': 3371, 'targetPort': 3371, 'protocol': 'TCP'} : null}"

  - id: controllerPod
    value:
      metadata:
        annotations: {kubectl.kubernetes.io/default-container: linstor-controller}
      spec:
        serviceAccountName: linstor-controller
        priorityClassName: system-node-critical
        tolerations: ${parts.drbdTaints + parts.failover}
        initContainers:
        - name: run-migration
          image: ${image['linstor-controller']}
          args: [runMigration]
          env:
          - &electionEnabled {name: K8S_AWAIT_ELECTION_ENABLED, value: "1"}
          - &electionName {name: K8S_AWAIT_ELECTION_NAME, value: linstor-controller}
          - &electionLock {name: K8S_AWAIT_ELECTION_LOCK_NAME, value: linstor-controller}
          - &electionNamespace {name: K8S_AWAIT_ELECTION_LOCK_NAMESPACE, valueFrom: &podNamespace {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}}
          - &electionIdentity {name: K8S_AWAIT_ELECTION_IDENTITY, valueFrom: &podName {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
          securityContext: *confined
          volumeMounts:
          - &etcLinstor {name: etc-linstor, mountPath: /etc/linstor, readOnly: true}
          - &tmp {name: tmp, mountPath: /tmp}
          - &controllerLogs {name: var-log-linstor-controller, mountPath: /var/log/linstor-controller}
          - {name: migration, mountPath: /run/migration}
        containers:
        - name: linstor-controller
          image: ${image['linstor-controller']}
          args: [startController]
          env:
          - *electionEnabled
          - *electionName
          - *electionLock
          - *electionNamespace
          - *electionIdentity
          - ${parts.javaOptions}
          - >-
            ${has(params.linstorPassphraseSecret)
              ? {'name': 'MASTER_PASSPHRASE', 'valueFrom': {'secretKeyRef': {'name': params.linstorPassphraseSecret, 'key': 'MASTER_PASSPHRASE'}}}
              : null}
          ports:
          - {name: api, containerPort: 3370, protocol: TCP}
          startupProbe: {httpGet: {port: api, path: /health}, periodSeconds: 10, failureThreshold: 30}
          livenessProbe: {httpGet: {port: api, path: /health}}
          securityContext: *confined
          volumeMounts: [*etcLinstor, *tmp, *controllerLogs]
        volumes:
        - {name: etc-linstor, configMap: {name: linstor-controller-config}}
        - {name: tmp, emptyDir: {}}
        - {name: var-log-linstor-controller, emptyDir: {}}
        - {name: migration, emptyDir: {}}

  # At its start, the image turns each folder of PEM files into Java's keystores.
  - id: controllerInternalTLS
    when: ${hasController && has(params.internalTLS)}
    value:
      spec:
        initContainers:
        - name: run-migration
          volumeMounts: &internalMounts
          - {name: internal-tls, mountPath: /etc/linstor/ssl-pem, readOnly: true}
          - {name: java-internal-tls, mountPath: /etc/linstor/ssl}
        containers:
        - {name: linstor-controller, volumeMounts: *internalMounts}
        volumes:
        - {name: internal-tls, projected: "${tls['tls/internal'].projected}"}
        - {name: java-internal-tls, emptyDir: {}}

  - id: controllerApiTLS
    when: ${hasController && has(params.apiTLS)}
    value:
      spec:
        initContainers:
        - name: run-migration
          volumeMounts: &apiMounts
          - {name: api-tls, mountPath: /etc/linstor/https-pem, readOnly: true}
          - {name: java-api-tls, mountPath: /etc/linstor/https}
          - &clientMount {name: client-tls, mountPath: /etc/linstor/client, readOnly: true}
        containers:
        - name: linstor-controller
          ports:
          - {name: secure-api, containerPort: 3371, protocol: TCP}
          volumeMounts: *apiMounts
        volumes:
        - {name: api-tls, projected: "${tls['tls/api'].projected}"}
        - {name: java-api-tls, emptyDir: {}}
        - &clientVolume {name: client-tls, projected: "${tls['tls/client'].projected}"}

  - id: controller
    when: ${hasController}
    after: [roleBindings, clusterRoleBindings, controllerService, certificates, generated]
    restartOn: ["${controllerConfig.data}", "${tls[?'tls/internal'].?revision}", "${tls[?'tls/api'].?revision}"]
    apply:
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: *controllerMetadata
        spec:
          replicas: 1
          strategy: {type: Recreate}
          selector: {matchLabels: "${selectors['linstor-controller']}"}
          template: >-
            ${merge([parts.placement, controllerPod, controllerInternalTLS, controllerApiTLS, params.controller.podTemplate,
              {'metadata': {'labels': selectors['linstor-controller']}}])}

  # ---- The CSI driver

  - id: csiDriver
    when: ${params.csiController.enabled || params.csiNode.enabled}
    apply:
      immutable: Recreate
      object:
        apiVersion: storage.k8s.io/v1
        kind: CSIDriver
        metadata: {name: linstor.csi.linbit.com, labels: "${labels['linstor-csi-controller']}"}
        spec:
          attachRequired: true
          podInfoOnMount: true
          storageCapacity: true
          requiresRepublish: false
          fsGroupPolicy: ReadWriteOnceWithFSType
          volumeLifecycleModes: [Persistent]
          seLinuxMount: "${compareVersions(target.?version.orValue('v1.25'), 'v1.25') >= 0 ? true : null}"

  - id: csi
    value:
      flags: ["--csi-endpoint=unix:///csi/csi.sock", --property-namespace=Aux/topology, --label-by-storage-pool=false]
      elected: [--csi-address=/csi/csi.sock, --timeout=1m, --leader-election=true, "--leader-election-namespace=${params.namespace}"]
      controllerEnv: ${[parts.controllers] + toMap(csiVariables)[?'tls/csi-controller'].orValue([])}
      nodeEnv: ${[parts.controllers] + toMap(csiVariables)[?'tls/csi-node'].orValue([])}
      nodeName: {name: KUBE_NODE_NAME, valueFrom: &nodeName {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}

  - id: csiControllerPod
    value:
      metadata:
        annotations: {kubectl.kubernetes.io/default-container: linstor-csi}
      spec:
        serviceAccountName: linstor-csi-controller
        priorityClassName: system-node-critical
        tolerations: ${parts.drbdTaints}
        initContainers:
        - name: linstor-wait-api-online
          image: ${image['linstor-csi']}
          command: [/linstor-wait-until, api-online]
          env: ${csi.controllerEnv}
          securityContext: *confined
        containers:
        - name: linstor-csi
          image: ${image['linstor-csi']}
          args: ${csi.flags}
          env: ${csi.controllerEnv}
          ports: &csiPorts
          - {name: healthz, containerPort: 9808, protocol: TCP}
          livenessProbe: &csiProbe {httpGet: {port: healthz, path: /healthz}, initialDelaySeconds: 5, timeoutSeconds: 5}
          securityContext: *confined
          volumeMounts: &socket
          - {name: socket-dir, mountPath: /csi}
        - name: csi-livenessprobe
          image: ${image['csi-livenessprobe']}
          args: [--csi-address=/csi/csi.sock]
          securityContext: *confined
          volumeMounts: *socket
        - name: csi-attacher
          image: ${image['csi-attacher']}
          args: ${csi.elected + ['--worker-threads=10']}
          securityContext: *confined
          volumeMounts: *socket
        - name: csi-provisioner
          image: ${image['csi-provisioner']}
          args: >-
            ${csi.elected + ['--worker-threads=10', '--default-fstype=ext4', '--feature-gates=Topology=true',
              '--extra-create-metadata', '--enable-capacity', '--capacity-ownerref-level=2']}
          env:  # To find the Deployment, which owns the capacities.
          - {name: NAMESPACE, valueFrom: *podNamespace}
          - {name: POD_NAME, valueFrom: *podName}
          securityContext: *confined
          volumeMounts: *socket
        - name: csi-snapshotter
          image: ${image['csi-snapshotter']}
          args: ${csi.elected + ['--worker-threads=10']}
          securityContext: *confined
          volumeMounts: *socket
        - name: csi-resizer
          image: ${image['csi-resizer']}
          args: ${csi.elected + ['--workers=10', '--handle-volume-inuse-error=false']}
          securityContext: *confined
          volumeMounts: *socket
        - name: csi-health-monitor
          image: ${image['csi-external-health-monitor-controller']}
          args: ${csi.elected}
          securityContext: *confined
          volumeMounts: *socket
        volumes:
        - {name: socket-dir, emptyDir: {}}

  - id: csiController
    when: ${params.csiController.enabled}
    after: [roleBindings, clusterRoleBindings, csiDriver, certificates, generated]
    restartOn: ["${tls[?'tls/csi-controller'].?revision}"]
    apply:
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: linstor-csi-controller, namespace: "${home.metadata.name}", labels: "${labels['linstor-csi-controller']}"}
        spec:
          replicas: 1
          selector: {matchLabels: "${selectors['linstor-csi-controller']}"}
          template: >-
            ${merge([parts.placement, csiControllerPod, params.csiController.podTemplate,
              {'metadata': {'labels': selectors['linstor-csi-controller']}}])}

  - id: csiNodePod
    value:
      metadata:
        annotations: {kubectl.kubernetes.io/default-container: linstor-csi}
      spec:
        serviceAccountName: linstor-csi-node
        automountServiceAccountToken: false
        priorityClassName: system-node-critical
        tolerations: ${parts.daemonTaints}
        initContainers:
        - name: linstor-wait-node-online
          image: ${image['linstor-csi']}
          command: [/linstor-wait-until, satellite-online, $(KUBE_NODE_NAME)]
          env: ${[csi.nodeName] + csi.nodeEnv}
          securityContext: *confined
        containers:
        - name: linstor-csi
          image: ${image['linstor-csi']}
          args: ${csi.flags + ['--node=$(KUBE_NODE_NAME)']}
          env: ${[csi.nodeName] + csi.nodeEnv}
          ports: *csiPorts
          livenessProbe: *csiProbe
          securityContext: {privileged: true, readOnlyRootFilesystem: true, capabilities: {drop: [ALL], add: [SYS_ADMIN]}}
          volumeMounts:
          - &plugin {name: plugin-dir, mountPath: /csi}
          - {name: publish-dir, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
          - {name: device-dir, mountPath: /dev}
          - {name: run-mount, mountPath: /run/mount}
        - name: csi-node-driver-registrar
          image: ${image['csi-node-driver-registrar']}
          args:
          - --csi-address=/csi/csi.sock
          - --kubelet-registration-path=/var/lib/kubelet/plugins/linstor.csi.linbit.com/csi.sock
          - --health-port=9809
          ports:
          - {name: reg-healthz, containerPort: 9809, protocol: TCP}
          livenessProbe: {httpGet: {port: reg-healthz, path: /healthz}, initialDelaySeconds: 5, timeoutSeconds: 5}
          securityContext: *confined
          volumeMounts: [*plugin, {name: registration-dir, mountPath: /registration}]
        - name: csi-livenessprobe
          image: ${image['csi-livenessprobe']}
          args: [--csi-address=/csi/csi.sock]
          securityContext: *confined
          volumeMounts: [*plugin]
        volumes:
        - {name: plugin-dir, hostPath: {path: /var/lib/kubelet/plugins/linstor.csi.linbit.com, type: DirectoryOrCreate}}
        - {name: registration-dir, hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}}
        - {name: publish-dir, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - {name: device-dir, hostPath: {path: /dev, type: Directory}}
        - {name: run-mount, hostPath: {path: /run/mount, type: Directory}}

  - id: csiNode
    when: ${params.csiNode.enabled}
    after: [roleBindings, csiDriver, certificates, generated]
    restartOn: ["${tls[?'tls/csi-node'].?revision}"]
    apply:
      object:
        apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: linstor-csi-node, namespace: "${home.metadata.name}", labels: "${labels['linstor-csi-node']}"}
        spec:
          selector: {matchLabels: "${selectors['linstor-csi-node']}"}
          template: >-
            ${merge([parts.placement, csiNodePod, params.csiNode.podTemplate, {'metadata': {'labels': selectors['linstor-csi-node']}}])}

  # ---- The high availability controller

  - id: haControllerPod
    value:
      spec:
        serviceAccountName: ha-controller
        priorityClassName: system-cluster-critical
        tolerations: ${parts.daemonTaints}
        containers:
        - name: ha-controller
          image: ${image['ha-controller']}
          args: [/agent, --v=1]
          env:
          - {name: NODE_NAME, valueFrom: *nodeName}
          startupProbe: &haProbe {httpGet: {port: 8000, path: /healthz}}
          livenessProbe: *haProbe
          securityContext: &privileged {privileged: true, readOnlyRootFilesystem: true}

  - id: haController
    when: ${params.highAvailabilityController.enabled}
    after: [roleBindings, clusterRoleBindings]
    apply:
      object:
        apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: ha-controller, namespace: "${home.metadata.name}", labels: "${labels['ha-controller']}"}
        spec:
          selector: {matchLabels: "${selectors['ha-controller']}"}
          template: >-
            ${merge([parts.placement, haControllerPod, params.highAvailabilityController.podTemplate,
              {'metadata': {'labels': selectors['ha-controller']}}])}

  # ---- The agent. It ignores the node selector, so it still runs when the last node is deselected.

  - id: agentPod
    value:
      spec:
        serviceAccountName: linstor-agent
        priorityClassName: system-cluster-critical
        enableServiceLinks: false
        tolerations: ${parts.drbdTaints + parts.failover}
        containers:
        - name: linstor-agent
          image: ${params.agentImage}
          args: >-
            ${['agent', 'linstor', '--namespace=' + params.namespace, '--controller=' + controllerUrl] + (!has(params.apiTLS) ? [] : [
              '--ca-file=/etc/linstor/client/ca.crt', '--certificate-file=/etc/linstor/client/tls.crt', '--key-file=/etc/linstor/client/tls.key'])}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}

  - id: agentTLS
    when: ${has(params.apiTLS)}
    value:
      spec:
        containers:
        - {name: linstor-agent, volumeMounts: [*clientMount]}
        volumes: [*clientVolume]

  - id: agent
    after: [setupKind, roleBindings, clusterRoleBindings, certificates, generated]
    apply:
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: linstor-agent, namespace: "${home.metadata.name}", labels: "${labels['linstor-agent']}"}
        spec:
          replicas: 1
          strategy: {type: Recreate}
          selector: {matchLabels: "${selectors['linstor-agent']}"}
          template: "${merge([agentPod, agentTLS, params.agent.podTemplate, {'metadata': {'labels': selectors['linstor-agent']}}])}"

  # ---- The satellites

  - id: netcom
    value: |
      [netcom]
      type = "ssl"
      port = 3367
      ssl_protocol = "TLSv1.2"
      server_certificate = "/etc/linstor/ssl/keystore.jks"
      trusted_certificates = "/etc/linstor/ssl/certificates.jks"
      key_password = "linstor"
      keystore_password = "linstor"
      truststore_password = "linstor"

  - id: satelliteConfigs
    forEach: &eachNode {in: "${nodes}", as: node, key: "${node.metadata.name}"}
    apply:
      object:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "satellite-config.${node.suffix}", namespace: "${home.metadata.name}", labels: "${labels['linstor-satellite']}"}
        data:
          linstor_satellite.toml: "${has(node.tls) ? netcom : ''}"

  - id: reactorConfigs
    forEach: *eachNode
    apply:
      object:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "reactor-config.${node.suffix}", namespace: "${home.metadata.name}", labels: "${labels['linstor-satellite']}"}
        data:
          prometheus.toml: |
            [[prometheus]]
            address = ":9942"
            enums = true

  - id: configData
    value: ${toMap((satelliteConfigs + reactorConfigs).map(it, [it.metadata.name, it.?data.orValue({})]))}

  # A node's pod, and the layers that only some nodes get.
  - id: mounted
    value: >-
      ${toMap(installed.map(it, [it.metadata.name,
        it.spec.template.spec.?volumes.orValue([]).filter(v, v.name.startsWith('file-pool-') && has(v.hostPath)).map(v, v.hostPath.path)]))}

  - id: satellitePods
    forEach: *eachNode
    value:
      metadata: ${node.metadata}
      node: ${node}
      # A folder stays mounted until the agent has said that LINSTOR has only the wanted pools.
      folders: >-
        ${(node.pools.filter(p, p.provider.startsWith('FILE')).map(p, p.backing)
          + (registered.isSettled ? [] : mounted[?'linstor-satellite.' + node.suffix].orValue([]))).distinct().sort()}
      base:
        metadata:
          annotations: {kubectl.kubernetes.io/default-container: linstor-satellite}
        spec:
          serviceAccountName: satellite
          automountServiceAccountToken: false
          enableServiceLinks: false
          priorityClassName: system-node-critical
          tolerations: ${parts.daemonTaints}
          initContainers:
          - name: drbd-module-loader
            image: ${node.images['drbd-module-loader']}
            env:
            - {name: LB_FAIL_IF_USERMODE_HELPER_NOT_DISABLED, value: "yes"}
            - {name: LB_DRBD_MIN_LOADED_VERSION, value: "9"}
            - {name: LB_SELINUX_AS, value: modules_object_t}
            - "${node.isPrecompiled ? {'name': 'LB_HOW', 'value': 'shipped_modules'} : null}"
            securityContext:
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL], add: [SYS_MODULE]}
              seLinuxOptions: {type: spc_t, level: s0}
            volumeMounts:
            - *tmp
            - {name: lib-modules, mountPath: /lib/modules, readOnly: true}
            - "${node.isPrecompiled ? null : {'name': 'usr-src', 'mountPath': '/usr/src', 'readOnly': true}}"
          - name: drbd-shutdown-guard
            image: ${node.images['drbd-shutdown-guard']}
            securityContext: *privileged
            volumeMounts:
            - {name: run-systemd-system, mountPath: /run/systemd/system}
            - {name: run-drbd-shutdown-guard, mountPath: /run/drbd-shutdown-guard}
            - {name: systemd-bus-socket, mountPath: /run/dbus/system_bus_socket}
          containers:
          - name: linstor-satellite
            image: ${node.images['linstor-satellite']}
            args: [startSatellite]
            env:
            - ${parts.javaOptions}
            - {name: LB_FORCE_NODE_NAME, valueFrom: *nodeName}
            securityContext: {privileged: true, readOnlyRootFilesystem: true, capabilities: {drop: [ALL], add: [NET_ADMIN, SYS_ADMIN]}}
            volumeMounts:
            - {name: satellite-config, mountPath: /etc/linstor, readOnly: true}
            - *tmp
            - {name: run, mountPath: /run}
            - {name: run-lock, mountPath: /run/lock}
            - {name: run-udev, mountPath: /run/udev, readOnly: true}
            - {name: dev, mountPath: /dev}
            - {name: etc-lvm-archive, mountPath: /etc/lvm/archive}
            - {name: etc-lvm-backup, mountPath: /etc/lvm/backup}
            - {name: var-lib-drbd, mountPath: /var/lib/drbd}
            - {name: var-lib-linstor-d, mountPath: /var/lib/linstor.d}
            - {name: var-log-linstor-satellite, mountPath: /var/log/linstor-satellite}
          - name: drbd-reactor
            image: ${node.images['drbd-reactor']}
            ports:
            - {name: prometheus, containerPort: 9942, protocol: TCP}
            securityContext: *confined
            volumeMounts:
            - {name: reactor-config, mountPath: /etc/drbd-reactor.d, readOnly: true}
          volumes:
          - {name: satellite-config, configMap: {name: "satellite-config.${node.suffix}"}}
          - {name: reactor-config, configMap: {name: "reactor-config.${node.suffix}"}}
          - {name: tmp, emptyDir: {}}
          - {name: run, emptyDir: {}}
          - {name: run-lock, emptyDir: {}}
          - {name: dev, hostPath: {path: /dev, type: Directory}}
          - {name: lib-modules, hostPath: {path: /lib/modules, type: Directory}}
          - "${node.isPrecompiled ? null : {'name': 'usr-src', 'hostPath': {'path': '/usr/src', 'type': 'Directory'}}}"
          - {name: run-udev, hostPath: {path: /run/udev, type: Directory}}
          - {name: run-systemd-system, hostPath: {path: /run/systemd/system, type: Directory}}
          - {name: run-drbd-shutdown-guard, hostPath: {path: /run/drbd-shutdown-guard, type: DirectoryOrCreate}}
          - {name: systemd-bus-socket, hostPath: {path: /run/dbus/system_bus_socket, type: Socket}}
          - {name: etc-lvm-archive, hostPath: {path: /etc/lvm/archive, type: DirectoryOrCreate}}
          - {name: etc-lvm-backup, hostPath: {path: /etc/lvm/backup, type: DirectoryOrCreate}}
          - {name: var-lib-drbd, hostPath: {path: /var/lib/drbd, type: DirectoryOrCreate}}
          - {name: var-lib-linstor-d, hostPath: {path: /var/lib/linstor.d, type: DirectoryOrCreate}}
          - {name: var-log-linstor-satellite, hostPath: {path: /var/log/linstor-satellite, type: DirectoryOrCreate}}
      withTLS:
        spec:
          containers:
          - {name: linstor-satellite, volumeMounts: *internalMounts}
          volumes:
          - {name: internal-tls, projected: "${tls[?node.metadata.name].?projected}"}
          - {name: java-internal-tls, emptyDir: {}}
      withHandshakes:
        spec:
          containers:
          - name: ktls-utils
            image: ${node.images['ktls-utils']}
            securityContext: {privileged: true, readOnlyRootFilesystem: true, capabilities: {drop: [ALL], add: [NET_ADMIN]}}
            volumeMounts:
            - {name: internal-tls, mountPath: /etc/tlshd.d, readOnly: true}
      # Last of all, so that no pod template takes the pod off its node or out of its DaemonSet.
      pinned:
        metadata: {labels: "${node.selector}"}
        spec:
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - matchFields:
                  - {key: metadata.name, operator: In, values: ["${node.metadata.name}"]}

  # All that an evacuation needs is before this step, and so goes after it.
  - id: satellites
    after: [setup, agent, controller, csiController, csiNode, haController, roleBindings, clusterRoleBindings,
      satelliteConfigs, reactorConfigs, certificates, generated]
    forEach: {in: "${satellitePods}", as: pod, key: "${pod.metadata.name}"}
    restartOn:
    - ${configData['satellite-config.' + pod.node.suffix]}
    - ${configData['reactor-config.' + pod.node.suffix]}
    - ${tls[?pod.metadata.name].?revision}
    deleteWhen: >-
      ${params.abandon || registered.isKnown && !(self.metadata.name.substring(size('linstor-satellite.')) in registered.suffixes)}
    waitsFor: "the agent, or the parameter abandon: ${registered.remark}"
    apply:
      object:
        apiVersion: apps/v1
        kind: DaemonSet
        metadata:
          name: linstor-satellite.${pod.node.suffix}
          namespace: ${home.metadata.name}
          labels: ${merge(labels['linstor-satellite'], pod.node.selector)}
          annotations: "${pod.node.?tls.?generate.orValue(false) ? {'linstor.weir.dev/generated-for': pod.metadata.name} : null}"
        spec:
          selector: {matchLabels: "${pod.node.selector}"}
          template: >-
            ${merge([
              pod.base,
              has(pod.node.tls) ? pod.withTLS : null,
              pod.node.?tls.?tlsHandshakeDaemon.orValue(false) ? pod.withHandshakes : null,
              size(pod.folders) == 0 ? null : {'spec': {
                'containers': [{
                  'name': 'linstor-satellite',
                  'env': [{'name': 'LOSETUP_CONTAINER_BIND_MOUNTS', 'value': pod.folders.join(':')}],
                  'volumeMounts': lists.range(size(pod.folders)).map(i, {'name': 'file-pool-' + string(i), 'mountPath': pod.folders[i]})}],
                'volumes': lists.range(size(pod.folders)).map(i,
                  {'name': 'file-pool-' + string(i), 'hostPath': {'path': pod.folders[i], 'type': 'DirectoryOrCreate'}})}}
            ] + pod.node.podTemplates + [pod.pinned])}

  outputs:
    controllerURL: >-
      ${has(params.externalController) ? controllerUrl : controllerUrl.replace('//linstor-controller', '//linstor-controller.' + params.namespace + '.svc')}
    satellites: ${size(nodes)}
    # Cut short, as outputs over 16 KiB would stop every write.
    conditions: >-
      ${toMap(setup.?status.?conditions.orValue([]).map(c, cel.bind(text, c.?message.orValue(''),
        [c.type, {'status': c.status, 'reason': c.?reason.orValue(''), 'message': size(text) > 800 ? text.substring(0, 800) : text}])))}

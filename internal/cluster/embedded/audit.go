package embedded

// The files of the audit log, which tells `check` and `why` who has done what.
const (
	auditPolicyFile = "policy.yaml"
	auditLogFile    = "audit.log"
)

// auditPolicy records who asked for what, and never a body. It takes all requests of service accounts, which are the
// controllers, and the writes of others. An idle loop adds nothing to the log.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
- level: Metadata
  userGroups: [system:serviceaccounts]
- level: None
  users: [system:apiserver]
- level: None
  resources: [{group: coordination.k8s.io}, {group: authorization.k8s.io}, {group: authentication.k8s.io}]
- level: Metadata
  verbs: [create, update, patch, delete]
`

// AuditLog returns the path of the audit log. A cluster that an earlier release has started has none.
func (c *Cluster) AuditLog() string { return c.path(auditLogFile) }

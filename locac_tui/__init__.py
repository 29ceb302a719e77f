"""locac: security audits with Claude, in durable sessions.

The stable interface is the command line, the tools' arguments and the file formats. Every module of this
package is internal and may change in any release.
"""

__version__ = "0.3.0"

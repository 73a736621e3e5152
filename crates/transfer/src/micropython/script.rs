//! The board's side of a transfer, in the Python that even a micro:bit has.
//!
//! Its heap is 8 KB, so the scripts are terse, and made of short statements that can be compiled one by one.
//! Its stack has room for three nested calls. The dialect keeps the scripts' names out of the REPL's.

use boardhand_dialect::python_literal;

use crate::{exchange::EndMark, hash::Hash, protocol::pieces::Modules};

/// Starts each copy of an answer, and the report of an exception.
pub(super) const ANSWER: &str = "answer: ";
pub(super) const RAISED: &str = "raised: ";

const OS: &str = "try:import os\nexcept ImportError:import uos as os";
const BINASCII: &str = "try:import binascii as B\nexcept ImportError:import ubinascii as B";

/// `h` gives the checksum of a sequence of byte strings. Adler's needs no integer beyond 31 bits.
const CRC32: &str = "\
def h(s):
 c=0
 for d in s:c=B.crc32(d,c)
 return '%08x'%c";
const ADLER32: &str = "\
def h(s):
 a=1;b=0
 for d in s:
  for x in d:a=(a+x)%65521;b=(b+a)%65521
 return '%04x%04x'%(b,a)";

/// Prints the path's kind and size, and what the board has.
pub(super) fn inspect(path: &str) -> String {
    let path = python_literal(path);
    let modules = format!(
        "\
t=[]
try:
{}
 if B.a2b_base64('YQ==')==b'a':t+=['base64']
 if '%08x'%B.crc32(b'a')=='e8b7be43':t+=['crc32']
except Exception:pass
if hasattr(__import__('sys'),'stdin'):t+=['stdin']",
        indent(BINASCII)
    );
    let look = "\
def l(p):
 try:
  if 'stat'not in t:return 'file %d'%os.size(p)
  s=os.stat(p);return '%s %d'%({4:'folder',8:'file'}.get(s[0]>>12),s[6])
 except OSError as e:
  if e.args[0]in(2,'file not found'):return 'absent 0'
  raise";
    let body = format!("{OS}\nt+=[n for n in('stat','rename')if hasattr(os,n)]");
    answering(&[&modules, look], &body, &format!("' '.join([l({path})]+t)"))
}

/// Prints the checksum of a file that should have `length` bytes.
pub(super) fn sum(modules: Modules, path: &str, length: u64) -> String {
    let (path, count) = (python_literal(path), length / 256 + 1);
    answering(&[&tools(modules)], &format!("with open({path},'rb')as f:t=h(f.read(256)for i in range({count}))"), "t")
}

/// Some file systems rename over no file.
pub(super) fn rename(from: &str, to: &str) -> String {
    let (from, to) = (python_literal(from), python_literal(to));
    let body = format!(
        "\
{OS}
a={from};b={to}
try:os.rename(a,b)
except OSError as e:
 if e.args[0]!=17:raise
 os.remove(b);os.rename(a,b)"
    );
    answering(&[], &body, "'done'")
}

pub(super) fn copy(from: &str, to: &str, length: u64) -> String {
    let (from, to, count) = (python_literal(from), python_literal(to), length.div_ceil(64));
    let body = format!("with open({from},'rb')as f,open({to},'wb')as g:\n for i in range({count}):g.write(f.read(64))");
    answering(&[], &body, "'done'")
}

pub(super) fn remove(path: &str) -> String {
    answering(&[], &format!("{OS}\ntry:os.remove({})\nexcept OSError:pass", python_literal(path)), "'done'")
}

pub(super) fn receive(modules: Modules, path: &str, length: u64, end: &EndMark) -> String {
    let decode = match modules.has_base64 {
        true => "def u(t):return B.a2b_base64(t.replace('.','C'))",
        false => "def u(t):\n d=bytearray()\n while t:x=int(t[:2],16);d.append(x);t=t[2:]\n return d",
    };
    let serve = format!(
        "\
def m(f,n=0):
 print('#')
 while n<{length}:
  o,t=r()
  if o==n:
   d=u(t);n+=len(d)
   if f.write(d)!=len(d):raise OSError(28)
  w(n,'')"
    );
    let body = format!("with open({},'wb')as f:m(f)", python_literal(path));
    command(&[&tools(modules), &lines(modules), decode, &serve], &body, &end.in_python())
}

/// A micro:bit cannot seek, so what may be asked for again is kept in `d`.
pub(super) fn send(modules: Modules, path: &str, end: &EndMark) -> String {
    let encode = match modules.has_base64 {
        true => "def u(d):return str(B.b2a_base64(d),'utf8').strip()",
        false => "def u(d):return '%02x'*len(d)%tuple(d)",
    };
    let serve = "\
def m(f,n=0,d=b''):
 print('#')
 while 1:
  o,t=r();c=int(t);d=d[o-n:];n=o;k=c-len(d)
  if k>0:d+=f.read(k)
  t=d[:c]
  if not t:break
  w(n,u(t))";
    let body = format!("with open({},'rb')as f:m(f)", python_literal(path));
    command(&[&tools(modules), &lines(modules), encode, serve], &body, &end.in_python())
}

/// Defines `h`, and imports `B` if the board has it.
fn tools(modules: Modules) -> String {
    let hash = if modules.hash == Hash::Crc32 { CRC32 } else { ADLER32 };
    if modules.has_base64 { format!("{BINASCII}\n{hash}") } else { hash.into() }
}

/// Defines `r`, which reads our next whole line, and `w`, which answers. The `#` before a line marks its echo.
fn lines(modules: Modules) -> String {
    let read = if modules.has_stdin { "__import__('sys').stdin.readline" } else { "input" };
    format!(
        "\
def w(n,t):t='%d:%s'%(n,t);d=bytes(t,'utf8');s=h([d]);print('#'+t,s,sep=':')
def r():
 for i in range(99):
  print(end='#')
  try:
   o,t,s,d={read}().split(':');d=bytes(o+':'+t,'utf8')
   if h([d])==s:return int(o),t
  except Exception:pass
  print('#')
 raise EOFError"
    )
}

/// Prints `answer` three times, so that two copies outlast a damaged byte.
fn answering(definitions: &[&str], body: &str, answer: &str) -> String {
    command(definitions, &format!("{body}\nprint(('{ANSWER}%s\\n'%({answer}))*3)"), "pass")
}

/// `body` prints no traceback, which would be an alert. It is the last statement, so that nothing is left to
/// compile once it has run.
fn command(definitions: &[&str], body: &str, at_end: &str) -> String {
    let (definitions, body) = (definitions.join("\n"), indent(body));
    format!("{definitions}\ntry:\n{body}\nexcept BaseException as e:print('\\n{RAISED}'+repr(e))\nfinally:{at_end}")
}

fn indent(text: &str) -> String {
    format!(" {}", text.replace('\n', "\n "))
}

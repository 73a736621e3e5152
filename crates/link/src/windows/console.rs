//! A pseudo-console (ConPTY), and starting a program in one.

use std::{
    ffi::OsStr,
    io::{self, PipeReader, PipeWriter},
    mem,
    os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle},
    path::Path,
    ptr,
    sync::LazyLock,
};

use windows_sys::{
    Win32::{
        Foundation::{HANDLE, WAIT_OBJECT_0},
        System::{
            Console::{COORD, HPCON, SetConsoleCtrlHandler},
            Threading::{
                CREATE_SUSPENDED, CREATE_UNICODE_ENVIRONMENT, CreateProcessW, DeleteProcThreadAttributeList,
                EXTENDED_STARTUPINFO_PRESENT, GetExitCodeProcess, GetProcessId, INFINITE,
                InitializeProcThreadAttributeList, PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE, PROCESS_INFORMATION,
                ResumeThread, STARTF_USESTDHANDLES, STARTUPINFOEXW, TerminateProcess, UpdateProcThreadAttribute,
                WaitForSingleObject,
            },
        },
    },
    core::{BOOL, HRESULT},
};

use super::{Job, check, function, wide};
use crate::Size;

type Create = unsafe extern "system" fn(COORD, HANDLE, HANDLE, u32, *mut HPCON) -> HRESULT;
type Resize = unsafe extern "system" fn(HPCON, COORD) -> HRESULT;
type Close = unsafe extern "system" fn(HPCON);
type Unknown = unsafe extern "system" fn() -> isize;

/// Keeps a resize from printing the whole screen again, as if it were new output. Windows Terminal
/// passes it, but the SDK does not name it.
const RESIZE_QUIRK: u32 = 2;
const NOT_IMPLEMENTED: HRESULT = 0x8000_4001_u32 as HRESULT;

#[derive(Clone, Copy)]
struct Api {
    create: Create,
    resize: Resize,
    close: Close,
}

/// Looked up when needed, or boardhand would not even start on a Windows that lacks them.
static API: LazyLock<Option<Api>> = LazyLock::new(|| {
    let find = |name| function(c"kernel32.dll", name);
    // SAFETY: these are the signatures in consoleapi.h.
    unsafe {
        Some(Api {
            create: mem::transmute::<Unknown, Create>(find(c"CreatePseudoConsole")?),
            resize: mem::transmute::<Unknown, Resize>(find(c"ResizePseudoConsole")?),
            close: mem::transmute::<Unknown, Close>(find(c"ClosePseudoConsole")?),
        })
    }
});

/// Dropping it tells its programs to leave, and may block until its output has been read to the end.
pub(crate) struct Console {
    api: Api,
    handle: HPCON,
}

pub(crate) struct Process(OwnedHandle);

impl Console {
    /// A console, the pipe to its keyboard and the pipe from its screen.
    pub fn new(size: Size) -> io::Result<(Self, PipeWriter, PipeReader)> {
        let too_old = || io::Error::new(io::ErrorKind::Unsupported, "that needs Windows 10, version 1809 or later");
        let api = API.ok_or_else(too_old)?;
        let ((its_input, keyboard), (screen, its_output)) = (io::pipe()?, io::pipe()?);
        let mut handle = 0;
        // SAFETY: the pipes are open, and the console makes its own copies of them.
        let mut create = |flags| {
            succeeded(unsafe {
                (api.create)(
                    coordinates(size),
                    its_input.as_raw_handle(),
                    its_output.as_raw_handle(),
                    flags,
                    &mut handle,
                )
            })
        };
        create(RESIZE_QUIRK).or_else(|_| create(0))?;
        Ok((Self { api, handle }, keyboard, screen))
    }

    pub fn resize(&self, size: Size) -> io::Result<()> {
        // SAFETY: the console is open.
        succeeded(unsafe { (self.api.resize)(self.handle, coordinates(size)) })
    }

    /// Starts `program` in this console and in `job`. In `variables`, a zero follows each `NAME=value`.
    pub fn start(
        &self,
        program: &Path,
        line: &str,
        variables: &OsStr,
        cwd: Option<&Path>,
        job: &Job,
    ) -> io::Result<Process> {
        let (program, mut line, variables, cwd) = (wide(program), wide(line), wide(variables), cwd.map(wide));
        let mut attributes = Attributes::of(self)?;
        let mut startup = STARTUPINFOEXW { lpAttributeList: attributes.0.as_mut_ptr().cast(), ..Default::default() };
        startup.StartupInfo.cb = size_of_val(&startup) as u32;
        // With no handles given, or the program would get ours, and write into our own stdout.
        startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
        let mut started = PROCESS_INFORMATION::default();
        // SAFETY: every text ends in a zero and outlives the call, and the new handles are ours alone.
        let (process, thread) = unsafe {
            // Whoever started boardhand may have had it ignore Ctrl-C, which children inherit.
            SetConsoleCtrlHandler(None, 0);
            check(CreateProcessW(
                program.as_ptr(),
                line.as_mut_ptr(),
                ptr::null(),
                ptr::null(),
                0,
                EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT | CREATE_SUSPENDED,
                variables.as_ptr().cast(),
                cwd.as_ref().map_or(ptr::null(), |cwd| cwd.as_ptr()),
                &startup.StartupInfo,
                &mut started,
            ))?;
            (OwnedHandle::from_raw_handle(started.hProcess), OwnedHandle::from_raw_handle(started.hThread))
        };
        let adopted = job.adopt(process.as_handle());
        // SAFETY: both handles are open.
        match adopted {
            Ok(()) => _ = unsafe { ResumeThread(thread.as_raw_handle()) },
            Err(_) => _ = unsafe { TerminateProcess(process.as_raw_handle(), 1) },
        }
        adopted.map(|()| Process(process))
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        // SAFETY: the console is open, and is not used again.
        unsafe { (self.api.close)(self.handle) }
    }
}

impl Process {
    /// The exit code, if the program has ended.
    pub fn exit_code(&self) -> Option<i32> {
        self.await_exit(0)
    }

    pub fn id(&self) -> u32 {
        // SAFETY: the handle is open.
        unsafe { GetProcessId(self.0.as_raw_handle()) }
    }

    pub fn wait(&self) {
        self.await_exit(INFINITE);
    }

    fn await_exit(&self, limit_ms: u32) -> Option<i32> {
        let (process, mut code) = (self.0.as_raw_handle(), 0);
        // SAFETY: the handle is open.
        let has_ended = unsafe {
            WaitForSingleObject(process, limit_ms) == WAIT_OBJECT_0 && GetExitCodeProcess(process, &mut code) != 0
        };
        // Signed, as cmd.exe and PowerShell show it.
        has_ended.then_some(code.cast_signed())
    }
}

/// A list of a new process's attributes, which holds just its console. Words, for their alignment.
struct Attributes(Vec<usize>);

impl Attributes {
    fn of(console: &Console) -> io::Result<Self> {
        let (mut size, name) = (0, PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE as usize);
        // SAFETY: the first call only tells the size. This attribute's value is the handle itself.
        unsafe {
            InitializeProcThreadAttributeList(ptr::null_mut(), 1, 0, &mut size);
            let mut words = vec![0_usize; size.div_ceil(size_of::<usize>())];
            let list = words.as_mut_ptr().cast();
            check(InitializeProcThreadAttributeList(list, 1, 0, &mut size))?;
            let (attributes, value) = (Self(words), console.handle as *const _);
            check(UpdateProcThreadAttribute(list, 0, name, value, size_of::<HPCON>(), ptr::null_mut(), ptr::null()))?;
            Ok(attributes)
        }
    }
}

impl Drop for Attributes {
    fn drop(&mut self) {
        // SAFETY: the list was initialised.
        unsafe { DeleteProcThreadAttributeList(self.0.as_mut_ptr().cast()) }
    }
}

/// Keeps Ctrl-C from ending this process, and leaves it to end its children.
pub(crate) fn survive_ctrl_c() {
    extern "system" fn handled(_: u32) -> BOOL {
        1
    }
    // SAFETY: the handler does nothing.
    unsafe { SetConsoleCtrlHandler(Some(handled), 1) };
}

fn coordinates(Size { cols, rows }: Size) -> COORD {
    COORD { X: cols.try_into().unwrap_or(i16::MAX), Y: rows.try_into().unwrap_or(i16::MAX) }
}

fn succeeded(result: HRESULT) -> io::Result<()> {
    match result {
        0.. => Ok(()),
        NOT_IMPLEMENTED => Err(io::Error::new(io::ErrorKind::Unsupported, "this system's consoles cannot do that")),
        _ => Err(io::Error::from_raw_os_error(result)),
    }
}
